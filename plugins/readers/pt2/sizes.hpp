// Sizes, which an archive writes as calls of sympy's constructors.
#pragma once

#include <map>
#include <opweave/reader.hpp>
#include <set>
#include <unordered_map>

#include "json.hpp"

namespace opweave::pt2 {

using SymbolNamed = std::function<SymInt(std::string_view name)>;

/// None if the text is malformed, or is more than integer arithmetic that opweave can represent.
std::optional<SymInt> parse_size(std::string_view expression, const SymbolNamed& symbol);

/// The symbols of one program. The JSON must outlive it.
class SizeTable {
 public:
  /// `names` renames symbols, as the user called them.
  SizeTable(Reader& reader, const Json& program, std::map<std::string, std::string, std::less<>> names);

  /// From the union of a number and an expression.
  std::optional<SymInt> size(const Json& json);

 private:
  SymInt symbol(std::string_view name);
  void note_example(const Json& size, SymInt parsed, const Sizes& symbols);

  Reader& reader_;
  std::map<std::string, std::string, std::less<>> names_;
  std::set<std::string> taken_names_;
  Sizes with_example_;
  std::unordered_map<std::string_view, Json> ranges_;
  std::unordered_map<std::string_view, SymInt> symbols_;
  std::unordered_map<std::string_view, std::optional<SymInt>> parsed_;
};

}  // namespace opweave::pt2
