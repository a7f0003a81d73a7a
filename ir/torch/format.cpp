#include "ir/torch/format.hpp"

#include <algorithm>

#include "support/escape.hpp"
#include "support/text.hpp"

namespace opweave::impl {
namespace {

constexpr std::size_t items_shown = 8;
constexpr std::size_t letters_shown = 80;
constexpr int levels_shown = 6;

/// The level of a datum of which nothing is left out.
constexpr int every_level = std::numeric_limits<int>::min();

using Describe = std::function<std::string(const Datum&)>;

std::string format(const Datum& datum, const Describe& describe, int level);

std::string format_string(std::string_view text) {
  std::size_t length = std::min(text.size(), letters_shown);
  while (length > 0 && length < text.size() && (static_cast<unsigned char>(text[length]) & 0xC0U) == 0x80) --length;
  std::string quoted = "'";
  for (const char letter : text.substr(0, length)) {
    if (letter == '\'' || letter == '\\') quoted += '\\';
    quoted += letter;
  }
  return printable(quoted) + (length < text.size() ? cat("'... (", text.size(), " bytes)") : "'");
}

std::string format_complex(Data parts) {
  const std::string imaginary = float_text(real_value(parts[1]));
  return cat('(', float_text(real_value(parts[0])), imaginary.starts_with('-') ? "" : "+", imaginary, "j)");
}

std::string format_items(const Datum& container, const Describe& describe, int level) {
  const Data items = items_of(container);
  const std::size_t step = container.kind == OPW_DICT ? 2 : 1;
  const std::size_t count = items.size() / step;
  const std::size_t most = level < levels_shown ? items_shown : 0;
  const std::size_t shown = level < 0 ? count : std::min(count, most);
  std::vector<std::string> parts;
  for (std::size_t i = 0; i < shown; ++i) {
    parts.push_back(format(items[i * step], describe, level + 1));
    if (step == 2) parts.back() += ": " + format(items[(i * step) + 1], describe, level + 1);
  }
  if (shown < count) parts.push_back(cat("... ", count - shown, " more"));
  return join(parts, ", ");
}

std::string format(const Datum& datum, const Describe& describe, int level) {
  switch (datum.kind) {
    case OPW_NONE:
      return "None";
    case OPW_BOOL:
      return datum.as.i != 0 ? "True" : "False";
    case OPW_INT:
      return cat(datum.as.i);
    case OPW_FLOAT:
      return float_text(datum.as.f);
    case OPW_COMPLEX:
      return datum.count == 2 ? format_complex(items_of(datum)) : "complex";
    case OPW_STRING:
      return format_string(text_of(datum));
    case OPW_DTYPE:
      return cat(static_cast<DType>(datum.as.i));
    case OPW_LIST:
      return cat('[', format_items(datum, describe, level), ']');
    case OPW_TUPLE:
      return cat('(', format_items(datum, describe, level), datum.count == 1 ? ",)" : ")");
    case OPW_DICT:
      return cat('{', format_items(datum, describe, level), '}');
    default:
      return describe(datum);
  }
}

std::string format_size(const std::optional<Sym>& size) { return size ? size->text() : "?"; }

std::string format_tensor(const RecordedType& type) {
  const std::string dtype = type.dtype == undefined ? "Tensor" : cat(type.dtype);
  if (!type.shape) return dtype + "[...]";
  std::vector<std::string> sizes;
  for (const std::optional<Sym>& size : *type.shape) sizes.push_back(format_size(size));
  return cat(dtype, '[', join(sizes, ", "), ']');
}

std::string format_source(const SourceValue& value) {
  const RecordedType& type = value.type;
  if (type.kind == OPW_NONE) return '%' + value.name;
  const bool is_named = type.kind == OPW_NUMBER || (type.kind == OPW_SIZE && !type.value);
  return is_named ? cat(format_type(type), '(', value.name, ')') : format_type(type);
}

std::string format_handle(const Datum& handle, const Program& program) {
  const std::size_t id = id_of(handle);
  if (handle.kind == OPW_SOURCE && id < program.values.size()) return printable(format_source(program.values[id]));
  if (handle.kind == OPW_BLOCK && id < program.blocks.size()) {
    return cat("<graph of ", counted(program.blocks[id].nodes.size(), "node"), '>');
  }
  const Expr* size = handle.kind == OPW_SIZE ? program.symbols->find(handle.as.i) : nullptr;
  return size == nullptr ? "?" : printable(cat("SymInt(", Sym(size).text(), ')'));
}

}  // namespace

std::string format_datum(const Datum& datum, const Describe& describe, Extent extent) {
  return format(datum, describe, extent == Extent::whole ? every_level : 0);
}

std::string format_type(const RecordedType& type) {
  switch (type.kind) {
    case OPW_TENSOR:
      return format_tensor(type);
    case OPW_SEQUENCE:
      return cat("Sequence(", format_tensor(type), ')');
    case OPW_SIZE:
      return type.value ? cat("SymInt(", type.value->text(), ')') : "SymInt";
    case OPW_NUMBER:
      return type.dtype == boolean ? "SymBool" : "SymFloat";
    default:
      return "?";
  }
}

std::string format_arguments(const Call& call, const Program& program) {
  const Describe describe = [&](const Datum& handle) { return format_handle(handle, program); };
  std::vector<std::string> parts;
  for (const Argument& argument : call.arguments) {
    const std::string value = format_datum(argument.value, describe);
    parts.push_back(argument.name.empty() ? value : cat(printable(argument.name), '=', value));
  }
  return join(parts, ", ");
}

}  // namespace opweave::impl
