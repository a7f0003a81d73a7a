// One graph of a program: its values, its nodes and their arguments.
#pragma once

#include "sizes.hpp"

namespace opweave::pt2 {

/// Subgraphs capture nothing, and reuse outer names for other values. So each has a reader of its own.
class GraphReader {
 public:
  /// What the graphs of one program share.
  struct Shared {
    Reader& reader;
    SizeTable& sizes;
    std::size_t nodes = 0;
    int depth = 0;
  };

  GraphReader(Shared& shared, const Json& graph);

  /// Makes the values that an input or a result names: one, a list, or none.
  Arg define(const Json& argument);
  /// Gives a name to a value from elsewhere.
  void bind(std::string_view name, Arg value);
  [[nodiscard]] const Arg& value(std::string_view name) const;
  [[nodiscard]] Type tensor_type(std::string_view name);
  /// Whether the tensor of this name is recorded with a layout other than strided.
  [[nodiscard]] bool is_sparse(std::string_view name) const;

  void read_nodes();
  Arg argument(const Json& json);

 private:
  void read_node(const Json& node);
  Args results(const Json& node, std::string_view op);
  Arg tagged(std::string_view tag, const Json& content);
  Arg element(std::string_view tag, const Json& content);
  Arg block(const Json& graph);
  Arg new_value(std::string_view name, const Type& type);
  Arg new_tensor(std::string_view name);
  Arg new_number(std::string_view tag, const Json& content);
  Args size_list(const Json& list);

  Shared& shared_;
  Json graph_;
  std::unordered_map<std::string_view, Json> tensors_;
  std::unordered_map<std::string_view, Json> integers_;
  std::unordered_map<std::string_view, Arg> values_;
  std::string_view first_defined_;  ///< by the current node, which has no name of its own in older files
};

[[noreturn]] void refuse_object(std::string_view name);

}  // namespace opweave::pt2
