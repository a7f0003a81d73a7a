#include "ir/torch/datum.hpp"

#include <algorithm>

#include "support/errors.hpp"

namespace opweave::impl {
namespace { constexpr int deepest_datum = 200; }  // namespace

Datum find(const Datum& dict, std::string_view key) {
  const Data items = items_of(dict);
  for (std::size_t i = 0; i + 1 < items.size(); i += 2) {
    if (text_of(items[i]) == key) return items[i + 1];
  }
  return {};
}

bool same(const Datum& a, const Datum& b) {
  if (is_literal(a) && is_literal(b) && (a.kind == OPW_FLOAT || b.kind == OPW_FLOAT)) {
    return real_value(a) == real_value(b);
  }
  if (a.kind != b.kind) return false;
  if (a.kind == OPW_STRING) return text_of(a) == text_of(b);
  if (is_container(a) || a.kind == OPW_COMPLEX) return std::ranges::equal(items_of(a), items_of(b), same);
  return a.kind == OPW_NONE || a.as.i == b.as.i;
}

Sym size_of(const Datum& datum, const Symbols& symbols) {
  if (datum.kind == OPW_INT || datum.kind == OPW_BOOL) return datum.as.i;
  const Expr* expr = datum.kind == OPW_SIZE ? symbols.find(datum.as.i) : nullptr;
  if (expr == nullptr) throw PluginError("a size is not an integer");
  return Sym(expr);
}

std::string_view Arena::copy(std::string_view text) {
  auto* letters = static_cast<char*>(memory_.allocate(text.size() + 1, 1));
  letters[text.copy(letters, text.size())] = '\0';
  return {letters, text.size()};
}

Datum Arena::text(std::string_view text) {
  Datum datum{OPW_STRING, static_cast<std::uint32_t>(text.size()), {}};
  datum.as.text = copy(text).data();
  return datum;
}

Datum Arena::container(opw_kind kind, Data items) {
  Datum datum{kind, static_cast<std::uint32_t>(items.size()), {}};
  if (items.empty()) return datum;
  auto* copies = static_cast<Datum*>(memory_.allocate(items.size_bytes(), alignof(Datum)));
  std::ranges::copy(items, copies);
  datum.as.items = copies;
  return datum;
}

Datum Arena::keep(const Datum& datum, int depth) {
  if (datum.kind < OPW_NONE || datum.kind > OPW_TYPE) throw PluginError("a value is of no known kind");
  if (datum.kind != OPW_STRING && datum.kind != OPW_COMPLEX && !is_container(datum)) return datum;
  if (datum.count > 0 && datum.as.items == nullptr) throw PluginError("a string or a list has a null address");
  if (datum.kind == OPW_STRING) return text(text_of(datum));
  if (depth > deepest_datum) throw PluginError("lists are nested too deeply");
  if ((datum.kind == OPW_COMPLEX && datum.count != 2) || (datum.kind == OPW_DICT && datum.count % 2 != 0)) {
    throw PluginError("a complex number or a dict has the wrong number of items");
  }
  std::vector<Datum> items;
  items.reserve(datum.count);
  for (const Datum& item : items_of(datum)) items.push_back(keep(item, depth + 1));
  return container(datum.kind, items);
}

}  // namespace opweave::impl
