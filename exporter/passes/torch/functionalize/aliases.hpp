// Which source values share memory, and how a write to one reaches the others.
#pragma once

#include <array>
#include <map>

#include "core/dispatch/host_operators.hpp"
#include "core/plugins/registry.hpp"
#include "ir/torch/program.hpp"

namespace opweave::impl {

/// A write, or a read after one, whose meaning cannot be told.
class UnclearWrite : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Gives each value of the original program the value of the functional program that it holds at this point.
/// Views are computed again when they are read after a write to their base, and a view that was written is put back
/// when something outside it is read. A list holds the names of its items.
class Aliases {
 public:
  /// The inverse of a view that is its base.
  static constexpr std::string_view no_change = host_operators::undo_alias;

  /// How a view was made.
  struct View {
    SourceNode node;     ///< with its arguments as they were then, its base first
    std::size_t result;  ///< which of the node's values, counted through its lists
    std::string_view inverse;
    bool by_strides = false;  ///< with other strides, its operator would have copied

    /// It is its base, element for element.
    [[nodiscard]] bool is_base() const { return inverse == no_change; }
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
  void set_output(std::vector<SourceNode>* nodes);
  [[nodiscard]] std::vector<SourceNode>* output() const { return nodes_; }
  void set_cause(const SourceNode* cause) { cause_ = cause; }

  /// `id` has memory of its own, which holds `value`.
  void define(SourceId id, Datum value);
  void define_view(SourceId id, SourceId base, View view);
  /// `id` is a copy of `base` only because of the strides that the capture saw. The model checks that where it matters.
  void define_copy(SourceId id, SourceId base);
  /// `id` is another name for the same tensor, or stands for a literal.
  void rename(SourceId id, const Datum& same);
  /// Every name for the tensor `id` now means the tensor `other`.
  void redirect(SourceId id, SourceId other);
  /// A name that holds none.
  SourceId new_name();
  /// The two may or may not share memory or, with `as_lists`, be one list.
  void may_alias(SourceId a, SourceId b, bool as_lists);

  /// `datum` with each source value replaced by what it now holds.
  Datum read(const Datum& datum);
  /// What a name stands for if that is a literal or, with `lists`, a container of names. Else the name.
  Datum known(const Datum& name, bool lists);
  /// The names in `datum`, and in the lists that it names.
  std::vector<SourceId> names_in(const Datum& datum);
  /// Whether both name the same tensor or list.
  bool are_one(const Datum& a, const Datum& b);

  /// Whether the two are, or are views of, one tensor.
  bool have_one_root(SourceId a, SourceId b) { return tensors_[tensor_of(a)].root == tensors_[tensor_of(b)].root; }
  /// Whether the two may have elements in common.
  bool may_share(SourceId a, SourceId b);

  void write(SourceId id, const Datum& value);
  /// Changes the items of a list to a container of names, or to a sequence.
  void write_list(SourceId id, const Datum& new_items);
  /// Adds items to a list of static length, in a time that does not depend on that length.
  void extend_list(SourceId id, Data more);
  /// Makes `id`, which is no view, hold a value from a branch or a loop that may share memory with `possible_aliases`.
  void hold(SourceId id, const Datum& value, const std::vector<SourceId>& possible_aliases);
  [[nodiscard]] bool in_scope() const { return scope_ != nullptr; }
  /// Names for what the innermost scope has written outside itself.
  std::vector<SourceId> written_from_inside();
  bool is_written(SourceId id);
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
    const std::vector<SourceNode>* home = nullptr;      ///< the block in which `value` was computed
    std::array<std::size_t, 2> alias_sets{none, none};  ///< of a root, by Sharing
    bool in_doubt = false;                              ///< of a root: a write to another may have changed it
    Datum original{};                                   ///< the first `value`
    SourceId own_name = none;                           ///< one that no program redirects
    std::size_t successor = none;                       ///< the tensor that its other names now mean
    std::size_t newest = none;                          ///< of a root: the tensor that holds the last write
    bool behind = false;                                ///< it lacks a write to one of its views
    bool invertible = true;                             ///< each view from here to the root has an inverse
    std::vector<std::size_t> identical;                 ///< the views that are this very tensor in PyTorch
    bool unchecked = false;                             ///< of a view: nothing has relied on `by_strides` yet
  };

  /// Two roots that would be one if the base of a copy had other strides.
  struct Copy {
    Datum base;
    Datum result;
    std::array<std::size_t, 2> roots;
    bool checked = false;
  };

  /// Roots that may share something.
  struct MayAliasSet {
    std::vector<std::size_t> members;
    std::vector<std::size_t> trusted;  ///< at least those that are not in doubt
  };

  /// What two roots may have in common.
  enum Sharing : std::uint8_t { elements, items };

  std::size_t tensor_of(SourceId id);
  Datum current(std::size_t index);
  Datum replay(const View& view, const Datum& base, DType dtype);
  [[nodiscard]] bool looks_like_base(const Tensor& view) const;
  void add_check(std::string_view op, std::vector<Argument> arguments);
  void check_strides(Tensor& view);
  void check_copies(std::size_t root);
  void suspect_copies(std::size_t root);
  Datum put_back(Tensor& view, const Datum& base);
  void put_back_until(std::size_t index);
  void put_back_all();
  void write_later(std::size_t index, const Datum& value);
  Datum write_through(std::size_t index, Datum value);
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
  std::vector<MayAliasSet> alias_sets_;
  /// The roots that may be behind, each with the name and the metadata of its last writer.
  std::map<std::size_t, SourceNode> unfinished_;
  std::vector<Copy> copies_;
  /// By root, the copies that it takes part in: until it is written, and after the other one was.
  std::map<std::size_t, std::vector<std::size_t>> unwritten_copies_;
  std::map<std::size_t, std::vector<std::size_t>> suspect_copies_;
  /// The items of the lists that grow, with room to spare, and by root the newest of them.
  std::deque<std::vector<Datum>> buffers_;
  std::map<std::size_t, std::vector<Datum>*> buffer_of_;
};

}  // namespace opweave::impl
