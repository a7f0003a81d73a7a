// Writes JSON.
#pragma once

#include <concepts>
#include <initializer_list>
#include <opweave/report.hpp>
#include <string>
#include <string_view>
#include <vector>

namespace opweave::core {

/// A value, held as its indented text.
class Json {
 public:
  struct Member;

  /// No value: an object leaves such a member out.
  Json() = default;
  Json(std::string_view text);
  Json(const std::string& text) : Json(std::string_view(text)) {}
  Json(const char* text) : Json(std::string_view(text)) {}
  Json(bool value) : text_(value ? "true" : "false") {}
  /// Null unless it is finite.
  Json(double value);
  template <std::integral T>
  Json(T value) : text_(std::to_string(value)) {}
  Json(const std::vector<std::string>& texts);

  static Json object(std::initializer_list<Member> members);
  static Json array(const std::vector<Json>& items);
  /// An array of `convert(item)`.
  template <class Items, class Convert>
  static Json array(const Items& items, Convert convert) {
    std::vector<Json> converted;
    converted.reserve(items.size());
    for (const auto& item : items) converted.push_back(convert(item));
    return array(converted);
  }

  /// With a final newline.
  [[nodiscard]] std::string document() const { return text_ + '\n'; }

 private:
  static Json enclosed(char open, const std::vector<Json>& items, char close);

  std::string text_;
};

struct Json::Member {
  std::string_view key;
  Json value;
};

// The parts of a report, with the names of their fields as keys.
Json json_of(const RuleInfo& rule);
Json json_of(const Attempt& attempt);
Json json_of(const Location& location);
Json json_of(const Problem& problem);
Json json_of(const Port& port);
Json json_of(const OperatorCount& count);
Json json_of(const Dispatch& dispatch);
Json json_of(const Comparison& comparison);
Json json_of(const Report& report);

template <class Item>
Json json_of(const std::vector<Item>& items) {
  return Json::array(items, [](const Item& item) { return json_of(item); });
}

}  // namespace opweave::core
