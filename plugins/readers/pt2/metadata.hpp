// Where in the user's model a node came from.
#pragma once

#include <list>
#include <opweave/reader.hpp>

#include "json.hpp"

namespace opweave::pt2 {

/// The entries of Operation::metadata, with the texts that the JSON does not hold.
class NodeMetadata {
 public:
  explicit NodeMetadata(const Json& node);

  [[nodiscard]] const decltype(Operation::metadata)& entries() const { return entries_; }

 private:
  void add_modules(std::string_view stack);
  void add_source_line(std::string_view trace);
  void add_custom(std::string_view json);
  std::string_view keep(std::string text) { return texts_.emplace_back(std::move(text)); }

  decltype(Operation::metadata) entries_;
  std::list<std::string> texts_;
};

}  // namespace opweave::pt2
