#include "json.hpp"

// Only the DOM is used, and the rest of simdjson would take most of the time to compile.
#define SIMDJSON_ONDEMAND_H
#define SIMDJSON_BUILDER_H
#define SIMDJSON_CONVERT_H
#define SIMDJSON_CONVERT_INL_H
#include <simdjson.h>

#include <bit>
#include <charconv>

#include "limits.hpp"

namespace opweave::pt2 {

using simdjson::dom::element;

struct JsonAccess {
  static Json wrap(element value, std::string_view field) {
    Json json;
    json.element_ = std::bit_cast<decltype(json.element_)>(value);
    json.field_ = field;
    return json;
  }
  static element unwrap(const Json& json) { return std::bit_cast<element>(json.element_); }
  [[noreturn]] static void malformed(const Json& json, const std::string& problem) {
    damaged("the program is malformed: " + (json.field_.empty() ? "its root" : in_quotes(json.field_)) + " " + problem);
  }
  template <class T>
  static T get(const Json& json, const char* expected) {
    T value{};
    if (unwrap(json).get(value) != simdjson::SUCCESS) malformed(json, std::string("is not ") + expected);
    return value;
  }
};

namespace {

using Access = JsonAccess;

/// Puts quotes around Infinity, -Infinity and NaN, as PyTorch does since 2.7.
std::string with_quoted_specials(std::string_view text) {
  std::string out;
  bool in_string = false;
  for (std::size_t i = 0; i < text.size();) {
    std::size_t special = 0;
    for (const std::string_view word : {"Infinity", "-Infinity", "NaN"}) {
      if (!in_string && text[i] == word[0] && text.substr(i).starts_with(word)) special = word.size();
    }
    if (text[i] == '"') in_string = !in_string;
    const std::size_t length = special != 0 ? special : (text[i] == '\\' ? 2 : 1);
    const std::string_view quote = special != 0 ? "\"" : "";
    out.append(quote).append(text.substr(i, length)).append(quote);
    i += length;
  }
  return out;
}

}  // namespace

bool Json::is_text() const { return Access::unwrap(*this).is_string(); }
bool Json::is_list() const { return Access::unwrap(*this).is_array(); }
bool Json::is_object() const { return Access::unwrap(*this).is_object(); }
bool Json::truth() const { return Access::get<bool>(*this, "true or false"); }
std::string_view Json::text() const { return Access::get<std::string_view>(*this, "a string"); }

std::int64_t Json::integer() const {
  if (const element value = Access::unwrap(*this); value.is_bigint() || (value.is_uint64() && !value.is_int64())) {
    fail("the program holds the integer " + in_quotes(printed()) +
         ", which is too large for int64; write it as a float, such as 2.0 ** 63");
  }
  return Access::get<std::int64_t>(*this, "an integer of 64 bits");
}

double Json::real() const {
  if (std::string_view digits; Access::unwrap(*this).get_bigint().get(digits) == simdjson::SUCCESS) {
    double number = (digits.starts_with('-') ? -1 : 1) * std::numeric_limits<double>::infinity();
    std::from_chars(digits.begin(), digits.end(), number);
    return number;
  }
  if (is_text()) {
    if (text() == "Infinity") return std::numeric_limits<double>::infinity();
    if (text() == "-Infinity") return -std::numeric_limits<double>::infinity();
    if (text() == "NaN") return std::numeric_limits<double>::quiet_NaN();
  }
  return Access::get<double>(*this, "a number");
}

std::vector<Json> Json::items() const {
  const auto array = Access::get<simdjson::dom::array>(*this, "a list");
  if (array.size() > most_json_items) over_limit("the length of " + in_quotes(field_), most_json_items);
  std::vector<Json> result;
  result.reserve(array.size());
  for (const element item : array) result.push_back(Access::wrap(item, field_));
  return result;
}

std::vector<Json::Member> Json::members() const {
  const auto object = Access::get<simdjson::dom::object>(*this, "an object");
  if (object.size() > most_json_items) over_limit("the length of " + in_quotes(field_), most_json_items);
  std::vector<Member> result;
  result.reserve(object.size());
  for (const auto& [key, value] : object) result.push_back({key, Access::wrap(value, key)});
  return result;
}

Json::Member Json::choice(std::initializer_list<std::string_view> tags) const {
  std::optional<Member> first;
  for (const auto& [key, value] : Access::get<simdjson::dom::object>(*this, "an object")) {
    if (value.is_null()) continue;
    if (key.starts_with("as_") || std::ranges::count(tags, key) > 0) return {key, Access::wrap(value, key)};
    if (!first) first = {key, Access::wrap(value, key)};
  }
  if (!first) Access::malformed(*this, "is empty");
  return *first;
}

std::optional<Json> Json::find(std::string_view key) const {
  for (const auto& [name, value] : Access::get<simdjson::dom::object>(*this, "an object")) {
    if (name == key) return value.is_null() ? std::nullopt : std::optional(Access::wrap(value, name));
  }
  return std::nullopt;
}

Json Json::operator[](std::string_view key) const {
  const std::optional<Json> value = find(key);
  if (!value) Access::malformed(*this, "lacks " + in_quotes(key));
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

std::string Json::printed() const { return is_text() ? std::string(text()) : simdjson::minify(Access::unwrap(*this)); }

struct JsonDocument::Tape {
  simdjson::dom::document document;
};

JsonDocument::JsonDocument(std::string text, std::string_view what) : tape_(std::make_unique<Tape>()) {
  const auto parse = [&] {
    simdjson::dom::parser parser;
    parser.number_as_string(true);  // for integers beyond 64 bits
    return parser.parse_into_document(tape_->document, text).error();
  };
  simdjson::error_code error = parse();
  if (error == simdjson::TAPE_ERROR || error == simdjson::NUMBER_ERROR) {
    text = with_quoted_specials(text);
    error = parse();
  }
  if (error == simdjson::MEMALLOC) fail("there is not enough memory to parse " + in_quotes(what));
  if (error == simdjson::DEPTH_ERROR) over_limit("the nesting of " + in_quotes(what), simdjson::DEFAULT_MAX_DEPTH);
  if (error != simdjson::SUCCESS) damaged(in_quotes(what) + " is not valid JSON");
}

JsonDocument::~JsonDocument() = default;

Json JsonDocument::root() const { return Access::wrap(tape_->document.root(), {}); }

}  // namespace opweave::pt2
