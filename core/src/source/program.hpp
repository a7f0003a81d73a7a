// The source graph: a PyTorch program as a reader found it, and as the stages before lowering leave it.
#pragma once

#include <opweave/abi.h>

#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <opweave/report.hpp>
#include <string>
#include <utility>
#include <vector>

#include "sizes/sym.hpp"
#include "source/datum.hpp"
#include "weights/tensor.hpp"

namespace opweave::core {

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
  std::optional<Adapter> adapter;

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
  std::vector<std::string> assumptions;
  /// What the recorded symbols of the inputs' sizes stand for, once the user's choices are applied.
  Bindings bindings;
  std::vector<std::pair<std::string, std::string>> metadata;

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

}  // namespace opweave::core
