// Which source values share memory, and how a write to one reaches the others.
#pragma once

#include <array>
#include <map>

#include "plugins/registry.hpp"
#include "source/program.hpp"

namespace opweave::core {

/// A write, or a read after one, whose meaning cannot be told.
class UnclearWrite : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Gives each value of the original program the value of the functional program that it holds at this point.
/// Views are computed again when they are read after a write to their base. A list holds the names of its items.
class Aliases {
 public:
  /// How a view was made.
  struct View {
    SourceNode node;     ///< with its arguments as they were then, its base first
    std::size_t result;  ///< which of the node's values, counted through its lists
    std::string_view inverse;
  };

  /// While it lives, nodes go to a subgraph that may write to what is outside it. Those writes are then taken back.
  class Scope {
   public:
    Scope(Aliases& aliases, std::vector<SourceNode>& nodes);
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope();

   private:
    friend class Aliases;
    Aliases& aliases_;
    const std::vector<SourceNode>* nodes_;
    std::vector<SourceNode>* outer_nodes_;
    Scope* outer_;
    std::map<std::size_t, Datum> before_;  ///< by root
  };

  /// `on_added` sees each node that this class appends.
  Aliases(Program& program, std::function<void(SourceNode&)> on_added);

  /// The nodes that it needs are appended to `nodes`, and credited to `cause`.
  void set_output(std::vector<SourceNode>* nodes) { nodes_ = nodes; }
  [[nodiscard]] std::vector<SourceNode>* output() const { return nodes_; }
  void set_cause(const SourceNode* cause) { cause_ = cause; }

  /// `id` has memory of its own, which holds `value`.
  void define(SourceId id, Datum value);
  void define_view(SourceId id, SourceId base, View view);
  /// `id` is another name for the same tensor, or stands for a literal.
  void rename(SourceId id, const Datum& same);
  /// Every name for the tensor `id` now means the tensor `other`.
  void redirect(SourceId id, SourceId other);
  /// A name that holds none.
  SourceId new_name();
  /// The two may or may not share memory or, with `as_lists`, be one list.
  void entangle(SourceId a, SourceId b, bool as_lists);

  /// `datum` with each source value replaced by what it now holds.
  Datum read(const Datum& datum);
  /// What a name stands for if that is a literal or, with `lists`, a container of names. Else the name.
  Datum known(const Datum& name, bool lists);
  /// The names in `datum`, and in the lists that it names.
  std::vector<SourceId> names_in(const Datum& datum);
  /// Whether both name the same tensor or list.
  bool are_one(const Datum& a, const Datum& b);

  void write(SourceId id, const Datum& value);
  /// Changes the items of a list to a container of names, or to a sequence.
  void write_list(SourceId id, const Datum& new_items);
  /// Makes `id`, which is no view, hold a value from a branch or a loop that may share memory with `kin`.
  void hold(SourceId id, const Datum& value, const std::vector<SourceId>& kin);
  [[nodiscard]] bool in_scope() const { return scope_ != nullptr; }
  /// Names for what the innermost scope has written outside itself.
  std::vector<SourceId> written_from_inside();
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
    const std::vector<SourceNode>* home = nullptr;   ///< the block in which `value` was computed
    std::array<std::size_t, 2> tangles{none, none};  ///< of a root, by Sharing
    bool in_doubt = false;                           ///< of a root: a write to another may have changed it
    Datum original{};                                ///< of a root
    SourceId own_name = none;                        ///< one that no program redirects
  };

  /// What two roots may have in common.
  enum Sharing : std::uint8_t { elements, items };

  std::size_t tensor_of(SourceId id);
  Datum current(std::size_t index);
  Datum replay(const View& view, const Datum& base, DType dtype);
  [[nodiscard]] bool is_whole(const Tensor& tensor) const;
  Datum put_back(const std::vector<std::size_t>& chain, Datum value);
  Datum put_by_position(const std::vector<std::size_t>& chain, const Datum& value);
  [[nodiscard]] const RecordedType& type_of(const Datum& value) const;
  [[nodiscard]] bool can_share(const Tensor& root, Sharing what) const;
  void join(std::size_t a, std::size_t b, Sharing what);
  void set(std::size_t root, const Datum& value);
  void cast_doubt(std::size_t root, Sharing what);

  Program& program_;
  std::function<void(SourceNode&)> on_added_;
  std::vector<SourceNode>* nodes_ = nullptr;
  Scope* scope_ = nullptr;
  const SourceNode* cause_ = nullptr;
  std::deque<Tensor> tensors_;
  std::vector<std::size_t> tensor_of_;
  std::vector<std::vector<std::size_t>> tangles_;  ///< each lists roots that may share something
};

}  // namespace opweave::core
