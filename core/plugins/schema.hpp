// Schemas of source operators, in PyTorch's syntax, and the binding of arguments to them.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "ir/torch/program.hpp"

namespace opweave::impl {

struct Parameter {
  /// `placement` is a device, layout, memory format or generator: nothing that changes a value.
  enum class Kind : std::uint8_t { tensor, integer, real, truth, scalar, text, dtype, placement, any };
  enum class Alias : std::uint8_t { none, viewed, written };

  std::string name;
  std::string type;  ///< as written
  Kind kind = Kind::any;
  Alias alias = Alias::none;
  bool optional = false;
  bool list = false;
  bool optional_items = false;
  std::size_t length = 0;  ///< of a list such as int[2], which one integer fills
  bool keyword_only = false;
  std::optional<Datum> fallback;
};

struct Schema {
  std::string name;  ///< with its overload
  std::vector<Parameter> parameters;
  std::vector<Parameter> results;
  bool variadic = false;  ///< takes further positional arguments, "..."
  std::shared_ptr<Arena> arena = std::make_shared<Arena>();

  [[nodiscard]] std::optional<std::size_t> index_of(std::string_view parameter) const;
  [[nodiscard]] bool writes() const;
  /// Its first result is a view of its first argument.
  [[nodiscard]] bool is_view() const;
};

/// Throws PluginError, saying where the text goes wrong.
Schema parse_schema(std::string_view text);

/// The arguments in the schema's order, with defaults filled in. Throws Decline, naming the one that does not fit.
std::vector<Datum> bind_arguments(const Schema& schema, std::span<const Argument> arguments, Arena& arena);

/// "aten::add" for "aten::add.Tensor".
inline std::string_view without_overload(std::string_view op) { return op.substr(0, op.find('.', op.find("::"))); }

}  // namespace opweave::impl
