// One graph of a program: its values, its nodes and their arguments.
#pragma once

#include <functional>
#include <list>
#include <map>
#include <span>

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
    std::map<std::string, Arg, std::less<>> inputs;  ///< by their names
    std::size_t copies = 0;                          ///< of layers
    /// The weight that a weight of a tensor subclass holds under an attribute. None if `outer` is no weight.
    std::function<Arg(const Arg& outer, std::string_view attribute, const Type& type)> inner_weight;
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
  using Names = std::unordered_map<std::string_view, Arg>;
  /// One copy of a repeated layer, while it is read.
  struct Copy {
    std::string_view original_path;
    std::string_view path;
    std::string suffix;  ///< for the names of its nodes and values
  };
  /// The nodes of a layer that others repeat, with the markers at both ends.
  using Layer = std::span<const Json>;

  void read_nodes(std::span<const Json> nodes);
  void read_node(const Json& node);
  /// Binds the result of a node that takes a weight out of a tensor subclass. False for any other node.
  bool read_inner_weight(const Json& node, const Operation& operation);

  // In markers.cpp
  /// Returns how many of `nodes` it has read, or 0 if the first is no marker.
  std::size_t read_marker(std::span<const Json> nodes);
  void repeat_layer(const Json& node);
  void read_scan(std::span<const Json> nodes);
  void bind_all(const Json& names, const Args& values);
  void move_into_copy(Operation& operation, std::list<std::string>& texts) const;

  bool has_false_shapes(const Json& node, const Operation& operation);
  Args results(const Json& node, const Operation& operation);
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
  /// The graph's own, and then those of each repeated layer or scan that is being read.
  std::vector<Names> scopes_{1};
  std::map<std::int64_t, Layer> layers_;
  std::optional<Copy> copy_;
  std::string_view first_defined_;  ///< by the current node, which has no name of its own in older files
};

[[noreturn]] void refuse_object(std::string_view name);

}  // namespace opweave::pt2
