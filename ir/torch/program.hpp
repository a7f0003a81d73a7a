// The source graph: a PyTorch program as a reader found it, and as the passes before lowering leave it.
#pragma once

#include <opweave/abi.h>

#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <opweave/report.hpp>
#include <string>
#include <utility>
#include <vector>

#include "ir/sizes/condition.hpp"
#include "ir/tensors/tensor.hpp"
#include "ir/torch/datum.hpp"

namespace opweave::impl {

struct Entry;

using SourceId = std::size_t;
/// Sizes, of which any may be unknown.
using RecordedDims = std::vector<std::optional<Sym>>;

/// What the file, or inference, says of a value. The symbols are the program's own: lowering binds them to its sizes.
struct RecordedType {
  opw_kind kind = OPW_NONE;  ///< OPW_TENSOR, OPW_SEQUENCE, OPW_SIZE, OPW_NUMBER, or unknown
  DType dtype = undefined;
  std::optional<RecordedDims> shape;
  std::optional<RecordedDims> strides;
  std::optional<Sym> offset;
  std::optional<Sym> value;  ///< of an OPW_SIZE
  /// With a first size of 0 the tensor stands for an empty vector, which scripts keep until they have its true shape.
  bool may_be_unfilled = false;
};

struct SourceValue {
  std::string name;  ///< of a weight, as in the state dict
  RecordedType type;
  TensorPtr data;  ///< of a weight; a complex one as pairs of reals
  std::int64_t storage = -1;
};

struct Argument {
  std::string_view name;  ///< empty if it binds by position
  Datum value;
};

/// An operator with its arguments, which hold OPW_SOURCE and OPW_BLOCK handles.
struct Call {
  std::string_view op;
  std::vector<Argument> arguments;
};

/// Another way to compute a node's results, and further values with them, if some rule takes it.
struct Fusion {
  Call call;
  std::vector<SourceId> also_defines;
  std::vector<SourceId> relies_on;  ///< the values whose recorded shapes the pattern read
  const Entry* pattern = nullptr;
};

/// An operator through which a node's arguments pass before it is lowered. See OPW_ENTRY_INLINE.
struct Adapter {
  std::string_view op;
  Datum setting;
};

struct SourceNode : Call {
  std::string_view name;
  std::vector<Datum> results;  ///< each a source value, a list of them, or none
  Datum metadata{};            ///< a dict of strings
  std::vector<Fusion> fusions;
  std::vector<Attempt> unmatched;  ///< the patterns that did not match, for a detailed report
  std::optional<Adapter> adapter;
  std::size_t number = 0;  ///< its place among the nodes of the file, from 1 on; 0 if a pass added it

  [[nodiscard]] std::string_view meta(std::string_view key) const { return text_of(find(metadata, key)); }
  [[nodiscard]] Location location() const;
};

struct Block {
  std::vector<SourceId> inputs;
  std::vector<SourceNode> nodes;
  std::vector<Datum> outputs;
};

struct ProgramInput {
  std::string name;
  SourceId value;
  std::optional<Datum> example;
  /// The sizes that it shares with earlier inputs are equal by definition, as those of a cache are.
  bool shares_sizes = false;
};

struct ProgramOutput {
  std::string name;  ///< may be empty
  Datum value;
};

/// The program leaves `value` in the input or weight `target`.
struct Update {
  SourceId target;
  Datum value;
};

/// A guard, as a reader gave it.
struct Guard {
  std::string text;
  std::optional<bool> from_user_code;
  Location location;
};

/// What the capture assumed of one of its symbols.
struct Range {
  Sym symbol;
  std::int64_t lowest;
  std::int64_t highest;
  std::optional<std::int64_t> example;
};

/// All that a file assumes of sizes, besides its recorded types. None of it is a fact: `analyze_sizes` alone reads it,
/// and decides which of it the model must check.
struct Assumptions {
  std::vector<Guard> guards;
  std::vector<Range> ranges;
};

/// An input's size that the model treats as equal to `size`, which other axes give, and so must check.
struct EqualSize {
  std::size_t input;
  std::size_t axis;
  Sym size;
  Condition condition;
};

/// Copies share their arena and symbols.
struct Program {
  std::shared_ptr<void> reader;  ///< what the weights are read through
  std::shared_ptr<Arena> arena = std::make_shared<Arena>();
  std::shared_ptr<Symbols> symbols = std::make_shared<Symbols>();
  std::deque<SourceValue> values;
  std::deque<Block> blocks{1};  ///< the first is the program's own; its inputs and outputs are those below
  std::vector<ProgramInput> inputs;
  std::vector<ProgramOutput> outputs;
  std::vector<Update> updates;
  Assumptions assumptions;
  /// What the inputs must satisfy, in their own sizes.
  std::vector<Condition> conditions;
  std::vector<EqualSize> equal_sizes;
  /// Values whose recorded shape decided what a write reaches, each with that write's place. It must be their true one.
  std::vector<std::pair<SourceId, Location>> relied_on;
  /// Every guard and range, and each comparison that an operator makes: the places where the program may change.
  std::vector<Formula> comparisons;
  /// The recorded types come from opweave's own inference, and not from the file.
  bool types_are_proven = false;
  /// The config fixed a dynamic size, so a recorded size that is a number may be one that the capture only assumed.
  bool sizes_were_fixed = false;
  /// What the recorded symbols of the inputs' sizes stand for, once the user's choices are applied.
  Bindings bindings;
  std::vector<std::pair<std::string, std::string>> metadata;
  /// Config::pack_options, for the callbacks that work on it.
  std::map<std::string, std::string> pack_options;

  SourceId add_value(SourceValue value) {
    values.push_back(std::move(value));
    return values.size() - 1;
  }
};

inline Datum source_datum(SourceId id) { return handle(OPW_SOURCE, id); }

/// Calls `visit` with the id of each source value in `datum`.
template <class Visit>
void for_each_source(const Datum& datum, Visit&& visit) {
  for_each_leaf(datum, [&](const Datum& leaf) {
    if (leaf.kind == OPW_SOURCE) visit(id_of(leaf));
  });
}

/// Which values the outputs and updates need, by id. They also need the arguments of any node that `has_effects`.
std::vector<bool> live_values(const Program& program, const std::function<bool(const SourceNode&)>& has_effects = {});

}  // namespace opweave::impl
