// The JSON of a saved program, with a message for each value that is not what the format says.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace boost::json { class value; }

namespace opweave::pt2 {

/// A value in a JsonDocument, which must outlive it. An accessor fails if the value is of another type.
class Json {
 public:
  struct Member;

  [[nodiscard]] bool is_text() const;
  [[nodiscard]] bool is_list() const;
  [[nodiscard]] bool is_object() const;

  [[nodiscard]] bool truth() const;
  [[nodiscard]] std::int64_t integer() const;
  /// Also from the strings "Infinity", "-Infinity" and "NaN".
  [[nodiscard]] double real() const;
  [[nodiscard]] std::string_view text() const;
  [[nodiscard]] std::vector<Json> items() const;
  [[nodiscard]] std::vector<Member> members() const;
  /// The tag and the content of a union, which is an object with one field. Should a later PyTorch add others, a
  /// field that is among `tags` or starts with "as_" wins.
  [[nodiscard]] Member choice(std::initializer_list<std::string_view> tags = {}) const;

  /// None if the field is missing or null.
  [[nodiscard]] std::optional<Json> find(std::string_view key) const;
  Json operator[](std::string_view key) const;
  /// Empty if the field is missing or null.
  [[nodiscard]] std::vector<Json> items_of(std::string_view key) const;
  [[nodiscard]] std::vector<Member> members_of(std::string_view key) const;
  [[nodiscard]] std::string_view text_of(std::string_view key) const;

  /// A string's content, or anything else as JSON.
  [[nodiscard]] std::string printed() const;

 private:
  friend struct JsonAccess;
  const boost::json::value* value_ = nullptr;
  std::string_view field_;  ///< the nearest key above it, for messages
};

struct Json::Member {
  std::string_view key;
  Json value;
};

class JsonDocument {
 public:
  /// Fails, naming it as `what`, if `text` is not JSON. Python's bare Infinity and NaN are allowed.
  JsonDocument(std::string_view text, std::string_view what);
  JsonDocument(const JsonDocument&) = delete;
  JsonDocument& operator=(const JsonDocument&) = delete;
  ~JsonDocument();

  [[nodiscard]] Json root() const;

 private:
  std::unique_ptr<boost::json::value> root_;
};

}  // namespace opweave::pt2
