// Which source values share memory, and how a write to one reaches the others.
#pragma once

#include "plugins/registry.hpp"
#include "source/program.hpp"

namespace opweave::core {

/// A write, or a read after one, whose meaning cannot be told.
class UnclearWrite : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Gives each value of the original program the value of the functional program that it holds at this point.
/// Views are computed again when they are read after a write to their base.
class Aliases {
 public:
  /// How a view was made.
  struct View {
    SourceNode node;     ///< with its arguments as they were then, its base first
    std::size_t result;  ///< which of the node's values, counted through its lists
    std::string_view inverse;
  };

  explicit Aliases(Program& program);

  /// The nodes that it needs are appended to `nodes`, and credited to `cause`.
  void set_output(std::vector<SourceNode>* nodes) { nodes_ = nodes; }
  [[nodiscard]] std::vector<SourceNode>* output() const { return nodes_; }
  void set_cause(const SourceNode* cause) { cause_ = cause; }

  /// `id` has memory of its own, which holds `value`.
  void define(SourceId id, Datum value);
  void define_view(SourceId id, SourceId base, View view);
  /// `id` is another name for the same tensor, or stands for a literal.
  void rename(SourceId id, const Datum& same);
  /// The two may or may not share memory.
  void entangle(SourceId a, SourceId b);

  /// `datum` with each source value replaced by what it now holds.
  Datum read(const Datum& datum);
  void write(SourceId id, const Datum& value);
  /// What the memory of an input or a weight now holds, if it was written.
  std::optional<Datum> written_value(SourceId id);

  /// Appends a node, and returns its results.
  std::vector<Datum> add(std::string_view op, const std::vector<Datum>& arguments,
                         const std::vector<RecordedType>& results);

 private:
  static constexpr std::size_t none = std::numeric_limits<std::size_t>::max();

  struct Tensor {
    Datum value;
    std::size_t base = none;
    std::size_t root;
    std::optional<View> view;
    std::size_t version = 0;  ///< of a root: how often it was written; of a view: the root's, when `value` was computed
    const std::vector<SourceNode>* home = nullptr;  ///< the block in which `value` was computed
    std::size_t tangle = none;
    std::size_t tangle_writes = 0;  ///< how many of the tangle's writes this root is certain about
  };

  /// Roots that may share memory.
  struct Tangle {
    std::size_t merged_into = none;
    std::size_t writes = 0;
  };

  std::size_t tensor_of(SourceId id);
  Datum current(std::size_t index);
  Datum replay(const View& view, const Datum& base, DType dtype);
  [[nodiscard]] bool is_whole(const Tensor& tensor) const;
  Datum put_back(const std::vector<std::size_t>& chain, Datum value);
  Datum put_by_position(const std::vector<std::size_t>& chain, const Datum& value);
  [[nodiscard]] const RecordedType& type_of(const Datum& value) const;
  Tangle* tangle_of(const Tensor& root);

  Program& program_;
  std::vector<SourceNode>* nodes_ = nullptr;
  const SourceNode* cause_ = nullptr;
  std::deque<Tensor> tensors_;
  std::vector<std::size_t> tensor_of_;
  std::vector<Tangle> tangles_;
};

}  // namespace opweave::core
