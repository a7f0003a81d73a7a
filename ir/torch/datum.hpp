// The one representation of arguments, attributes and results, inside the core and across the plugin boundary.
#pragma once

#include <opweave/abi.h>

#include <cstdint>
#include <memory_resource>
#include <opweave/dtype.hpp>
#include <span>
#include <string_view>
#include <vector>

#include "ir/sizes/sym.hpp"

namespace opweave::impl {

/// Does not own its text or items: an Arena does.
using Datum = opw_value;
using Data = std::span<const Datum>;

constexpr Datum handle(opw_kind kind, std::size_t id) { return {kind, 0, {static_cast<std::int64_t>(id)}}; }
constexpr std::size_t id_of(const Datum& datum) { return static_cast<std::size_t>(datum.as.i); }
constexpr Datum int_datum(std::int64_t value) { return {OPW_INT, 0, {value}}; }
constexpr Datum bool_datum(bool value) { return {OPW_BOOL, 0, {value ? 1 : 0}}; }
constexpr Datum dtype_datum(DType dtype) { return {OPW_DTYPE, 0, {static_cast<std::int64_t>(dtype)}}; }
inline Datum float_datum(double value) {
  Datum datum{OPW_FLOAT, 0, {}};
  datum.as.f = value;
  return datum;
}
inline Datum size_datum(Sym size) { return size.known() ? int_datum(size.value()) : handle(OPW_SIZE, size.expr()->id); }

constexpr bool is_container(const Datum& datum) {
  return datum.kind == OPW_LIST || datum.kind == OPW_TUPLE || datum.kind == OPW_DICT;
}
constexpr bool is_literal(const Datum& datum) {
  return datum.kind == OPW_BOOL || datum.kind == OPW_INT || datum.kind == OPW_FLOAT;
}
/// Of a literal.
inline double real_value(const Datum& datum) {
  return datum.kind == OPW_FLOAT ? datum.as.f : static_cast<double>(datum.as.i);
}
/// Empty for anything but a container or a complex number.
inline Data items_of(const Datum& datum) {
  return is_container(datum) || datum.kind == OPW_COMPLEX ? Data(datum.as.items, datum.count) : Data();
}
/// Empty for anything but a string.
inline std::string_view text_of(const Datum& datum) {
  return datum.kind == OPW_STRING ? std::string_view(datum.as.text, datum.count) : std::string_view();
}
/// A dict's value, or none.
Datum find(const Datum& dict, std::string_view key);
bool same(const Datum& a, const Datum& b);
/// Of an OPW_INT or OPW_SIZE. Throws PluginError for anything else.
Sym size_of(const Datum& datum, const Symbols& symbols);

/// Calls `visit` for everything in `datum` that is no container.
template <class Visit>
void for_each_leaf(const Datum& datum, Visit&& visit) {
  if (!is_container(datum)) {
    visit(datum);
    return;
  }
  for (const Datum& item : items_of(datum)) for_each_leaf(item, visit);
}

/// Holds texts and items until the export ends.
class Arena {
 public:
  /// Followed by a NUL.
  std::string_view copy(std::string_view text);
  Datum text(std::string_view text);
  Datum container(opw_kind kind, Data items);
  Datum list(Data items) { return container(OPW_LIST, items); }
  /// A deep copy. Throws PluginError if it is malformed or nested without bound.
  Datum keep(const Datum& datum, int depth = 0);

  /// A copy of `datum` with `change` applied to everything that is no container.
  template <class Change>
  Datum map(const Datum& datum, Change&& change) {
    if (!is_container(datum)) return change(datum);
    std::vector<Datum> items;
    items.reserve(datum.count);
    for (const Datum& item : items_of(datum)) items.push_back(map(item, change));
    return container(datum.kind, items);
  }

 private:
  std::pmr::monotonic_buffer_resource memory_;
};

}  // namespace opweave::impl
