// Reports as JSON.
#pragma once

#include <nlohmann/json.hpp>
#include <opweave/opweave.hpp>
#include <string>
#include <vector>

namespace opweave::impl {

using Json = nlohmann::ordered_json;

/// Indented, with a final newline. It is all ASCII, and a byte that is not UTF-8 becomes U+FFFD.
std::string json_text(const Json& value);
/// The object less its members that are null.
Json without_nulls(Json object);

/// An array of `convert(item)`.
template <class Items, class Convert>
Json json_array(const Items& items, Convert convert) {
  Json array = Json::array();
  for (const auto& item : items) array.push_back(convert(item));
  return array;
}

// The parts of a report, with the names of their fields as keys.
Json json_of(const RuleInfo& rule);
Json json_of(const Attempt& attempt);
Json json_of(const Location& location);
Json json_of(const Problem& problem);
Json json_of(const Port& port);
Json json_of(const OperatorCount& count);
Json json_of(const Dispatch& dispatch);
Json json_of(const Comparison& comparison);
Json json_of(const Metric& metric);
Json json_of(const Report& report);
Json json_of(const PackInfo& pack);
Json json_of(const OperatorInfo& op);
Json json_of(const Inspection& inspection);

template <class Item>
Json json_of(const std::vector<Item>& items) {
  return json_array(items, [](const Item& item) { return json_of(item); });
}

}  // namespace opweave::impl
