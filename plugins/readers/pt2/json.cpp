#include "json.hpp"

#include <boost/json/monotonic_resource.hpp>
#include <boost/json/parse.hpp>
#include <boost/json/serialize.hpp>
#include <cmath>

#include "plugins/common/zip/limits.hpp"

namespace opweave::pt2 {

using namespace common;

struct JsonAccess {
  static Json wrap(const boost::json::value& value, std::string_view field) {
    Json json;
    json.value_ = &value;
    json.field_ = field;
    return json;
  }
  [[noreturn]] static void malformed(const Json& json, const std::string& problem) {
    damaged("the program is malformed: " + (json.field_.empty() ? "its root" : in_quotes(json.field_)) + " " + problem);
  }
  /// `content` is null if the value is of another type.
  template <class T>
  static const T& expect(const Json& json, const T* content, const char* expected) {
    if (content == nullptr) malformed(json, std::string("is not ") + expected);
    return *content;
  }
  static const boost::json::object& object(const Json& json) {
    return expect(json, json.value_->if_object(), "an object");
  }
};

bool Json::is_text() const { return value_->is_string(); }
bool Json::is_list() const { return value_->is_array(); }
bool Json::is_object() const { return value_->is_object(); }
bool Json::truth() const { return JsonAccess::expect(*this, value_->if_bool(), "true or false"); }
std::string_view Json::text() const { return JsonAccess::expect(*this, value_->if_string(), "a string"); }

std::int64_t Json::integer() const {
  if (value_->is_uint64() || (value_->is_double() && std::abs(value_->get_double()) >= 0x1p63)) {
    fail("the program holds the integer " + in_quotes(printed()) +
         ", which is too large for int64; write it as a float, such as 2.0 ** 63");
  }
  return JsonAccess::expect(*this, value_->if_int64(), "an integer of 64 bits");
}

double Json::real() const {
  if (is_text()) {
    if (text() == "Infinity") return std::numeric_limits<double>::infinity();
    if (text() == "-Infinity") return -std::numeric_limits<double>::infinity();
    if (text() == "NaN") return std::numeric_limits<double>::quiet_NaN();
  }
  if (!value_->is_number()) JsonAccess::malformed(*this, "is not a number");
  return value_->to_number<double>();
}

std::vector<Json> Json::items() const {
  const boost::json::array& array = JsonAccess::expect(*this, value_->if_array(), "a list");
  if (array.size() > most_json_items) over_limit("the length of " + in_quotes(field_), most_json_items);
  std::vector<Json> result;
  result.reserve(array.size());
  for (const boost::json::value& item : array) result.push_back(JsonAccess::wrap(item, field_));
  return result;
}

std::vector<Json::Member> Json::members() const {
  const boost::json::object& object = JsonAccess::object(*this);
  if (object.size() > most_json_items) over_limit("the length of " + in_quotes(field_), most_json_items);
  std::vector<Member> result;
  result.reserve(object.size());
  for (const auto& member : object) result.push_back({member.key(), JsonAccess::wrap(member.value(), member.key())});
  return result;
}

Json::Member Json::choice(std::initializer_list<std::string_view> tags) const {
  std::optional<Member> first;
  for (const auto& member : JsonAccess::object(*this)) {
    if (member.value().is_null()) continue;
    const Member found{member.key(), JsonAccess::wrap(member.value(), member.key())};
    if (found.key.starts_with("as_") || std::ranges::count(tags, found.key) > 0) return found;
    if (!first) first = found;
  }
  if (!first) JsonAccess::malformed(*this, "is empty");
  return *first;
}

std::optional<Json> Json::find(std::string_view key) const {
  const boost::json::object& object = JsonAccess::object(*this);
  const auto* member = object.find(key);
  if (member == object.end() || member->value().is_null()) return std::nullopt;
  return JsonAccess::wrap(member->value(), member->key());
}

Json Json::operator[](std::string_view key) const {
  const std::optional<Json> value = find(key);
  if (!value) JsonAccess::malformed(*this, "lacks " + in_quotes(key));
  return *value;
}

std::vector<Json> Json::items_of(std::string_view key) const {
  const std::optional<Json> value = find(key);
  return value ? value->items() : std::vector<Json>();
}

std::vector<Json::Member> Json::members_of(std::string_view key) const {
  const std::optional<Json> value = find(key);
  return value ? value->members() : std::vector<Member>();
}

std::string_view Json::text_of(std::string_view key) const {
  const std::optional<Json> value = find(key);
  return value ? value->text() : std::string_view();
}

std::string Json::printed() const { return is_text() ? std::string(text()) : boost::json::serialize(*value_); }

JsonDocument::JsonDocument(std::string_view text, std::string_view what) {
  namespace json = boost::json;
  json::parse_options options;
  options.max_depth = 1024;
  options.numbers = json::number_precision::precise;
  options.allow_infinity_and_nan = true;  // PyTorch 2.6 writes them without quotes
  boost::system::error_code error;
  root_ = std::make_unique<json::value>(
      json::parse(text, error, json::make_shared_resource<json::monotonic_resource>(text.size()), options));
  if (error == json::error::too_deep) over_limit("the nesting of " + in_quotes(what), options.max_depth);
  if (error) damaged(in_quotes(what) + " is not valid JSON");
}

JsonDocument::~JsonDocument() = default;

Json JsonDocument::root() const { return JsonAccess::wrap(*root_, {}); }

}  // namespace opweave::pt2
