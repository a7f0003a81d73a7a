#include "plugins/context.hpp"
#include "stages/stages.hpp"
#include "support/text.hpp"
#include "weights/identify.hpp"

namespace opweave::core {
namespace {

constexpr std::size_t most_nodes = 1'000'000;
constexpr std::size_t most_guards = 10'000;
constexpr std::size_t deepest_block = 64;
constexpr std::size_t highest_rank = 64;

Shape fixed_sizes(const RecordedDims& dims, std::string_view weight) {
  Shape sizes;
  for (const std::optional<Sym>& dim : dims) {
    if (!dim || !dim->known()) throw Fault(cat("the weight '", weight, "' has a size or stride that is not fixed"));
    sizes.push_back(dim->value());
  }
  return sizes;
}

TensorPtr cut_weight(StoragePtr storage, const RecordedType& type, std::string_view name) {
  if (!type.shape || type.dtype == undefined) throw Fault(cat("the weight '", name, "' has no shape or no dtype"));
  Shape shape = fixed_sizes(*type.shape, name);
  Shape strides(shape.size(), 1);
  if (type.strides) {
    strides = fixed_sizes(*type.strides, name);
  } else {
    for (std::size_t i = shape.size(); i > 1; --i) strides[i - 2] = (Sym(strides[i - 1]) * shape[i - 1]).value();
  }
  if (strides.size() != shape.size()) throw Fault(cat("the weight '", name, "' has the wrong number of strides"));
  std::int64_t offset = fixed_sizes({type.offset.value_or(0)}, name).front();
  if (is_complex(type.dtype)) {
    for (std::int64_t& stride : strides) stride = (Sym(stride) * 2).value();
    offset = (Sym(offset) * 2).value();
    shape.push_back(2);
    strides.push_back(1);
  }
  return stored_tensor(std::move(storage), real_of(type.dtype), std::move(shape), std::move(strides), offset);
}

/// Checks that each value is defined once and before its uses, so that no later stage has to.
class Validator {
 public:
  explicit Validator(const Program& program)
      : program_(program), states_(program.values.size()), entered_(program.blocks.size()) {}

  void run() {
    std::vector<SourceId> defined;
    for (const ProgramInput& input : program_.inputs) define(input.value, defined);
    nodes(program_.blocks.front(), defined);
    for (const ProgramOutput& output : program_.outputs) use(output.value);
    for (const Update& update : program_.updates) use(update.value);
  }

 private:
  enum class State : std::uint8_t { unborn, visible, gone };

  void define(SourceId id, std::vector<SourceId>& defined) {
    if (states_[id] != State::unborn || program_.values[id].data) {
      throw Fault(cat("the value '", program_.values[id].name, "' is defined twice"));
    }
    states_[id] = State::visible;
    defined.push_back(id);
  }

  void use(const Datum& datum) {
    for_each_leaf(datum, [&](const Datum& leaf) {
      if (leaf.kind == OPW_BLOCK) enter(id_of(leaf));
      if (leaf.kind == OPW_SOURCE && states_[id_of(leaf)] != State::visible && !program_.values[id_of(leaf)].data) {
        throw Fault(cat("the value '", program_.values[id_of(leaf)].name, "' is used where it is not defined"));
      }
    });
  }

  void enter(std::size_t index) {
    if (entered_[index] || ++depth_ > deepest_block) throw Fault("a subgraph is used twice, or nested too deeply");
    entered_[index] = true;
    const Block& block = program_.blocks[index];
    std::vector<SourceId> defined;
    for (const SourceId id : block.inputs) define(id, defined);
    nodes(block, defined);
    for (const Datum& output : block.outputs) use(output);
    for (const SourceId id : defined) states_[id] = State::gone;
    --depth_;
  }

  void nodes(const Block& block, std::vector<SourceId>& defined) {
    for (const SourceNode& node : block.nodes) {
      for (const Argument& argument : node.arguments) use(argument.value);
      for (const Datum& result : node.results) for_each_source(result, [&](SourceId id) { define(id, defined); });
    }
  }

  const Program& program_;
  std::vector<State> states_;
  std::vector<bool> entered_;
  std::size_t depth_ = 0;
};

struct Draft {
  Program draft;
};

/// Builds a program from a reader's calls. Afterwards it only serves read_input, to the reader's storages.
class Reading final : private Draft, public opw_context {
 public:
  explicit Reading(std::shared_ptr<const Input> input) : opw_context(draft), input_(std::move(input)) {}

  Program finish() {
    if (open_.size() != 1) throw Fault("a subgraph is left open");
    Validator(draft).run();
    storages_.clear();
    return std::move(draft);
  }

  Datum about(opw_question question, const Datum& subject) override {
    if (question == OPW_ABOUT_INPUT_SIZE) return int_datum(static_cast<std::int64_t>(input_->size()));
    return opw_context::about(question, subject);
  }

  void read_input(std::uint64_t offset, std::span<std::byte> out) override { input_->read(offset, out); }

  Datum source_symbol(std::string_view name, std::int64_t lowest, std::int64_t highest) override {
    if (lowest > highest) throw Fault(cat("the size ", name, " has an empty range"));
    const Sym symbol = symbols.symbol(std::string(name), -unbounded);
    ranges_.emplace(symbol.expr(), draft.assumptions.ranges.size());
    draft.assumptions.ranges.push_back({symbol, lowest, highest, std::nullopt});
    return size_datum(symbol);
  }

  std::int64_t source_storage(const opw_storage& storage) override {
    storages_.push_back(make_storage(input_, storage));
    return static_cast<std::int64_t>(storages_.size()) - 1;
  }

  Datum source_value(std::string_view name, const opw_type& type, std::int64_t storage) override {
    SourceValue value{.name = std::string(name), .type = recorded(type), .storage = storage};
    if (value.type.shape && value.type.shape->size() > highest_rank) {
      throw Stop(Diagnostic::limit_exceeded, cat("'", name, "' has more than ", highest_rank, " dimensions"));
    }
    if (storage != -1) {
      if (storage < 0 || static_cast<std::size_t>(storage) >= storages_.size()) throw Fault("a handle is no storage");
      value.data = cut_weight(storages_[static_cast<std::size_t>(storage)], value.type, name);
    }
    return source_datum(draft.add_value(std::move(value)));
  }

  void source_node(const opw_source_node& description) override {
    if (++node_count_ > most_nodes)
      throw Stop(Diagnostic::limit_exceeded, cat("the program has more than ", most_nodes, " nodes"));
    if (description.op == nullptr) throw Fault("a node has no operator");
    SourceNode added;
    added.op = arena.copy(description.op);
    added.name = arena.copy(description.name != nullptr ? description.name : "");
    added.metadata = kept(description.metadata);
    added.number = node_count_;
    const Data arguments = items_of(kept(description.arguments));
    for (std::size_t i = 0; i + 1 < arguments.size(); i += 2)
      added.arguments.push_back({text_of(arguments[i]), arguments[i + 1]});
    const Data results = items_of(kept(description.results));
    added.results.assign(results.begin(), results.end());
    draft.blocks[open_.back()].nodes.push_back(std::move(added));
  }

  void open_block() override {
    if (open_.size() > deepest_block) {
      throw Stop(Diagnostic::limit_exceeded, cat("subgraphs are nested more than ", deepest_block, " deep"));
    }
    open_.push_back(draft.blocks.size());
    draft.blocks.emplace_back();
  }

  Datum close_block(Data inputs, Data outputs) override {
    if (open_.size() == 1) throw Fault("no subgraph is open");
    const std::size_t index = open_.back();
    open_.pop_back();
    for (const Datum& input : inputs) draft.blocks[index].inputs.push_back(checked_id(input));
    for (const Datum& output : outputs) draft.blocks[index].outputs.push_back(kept(output));
    return handle(OPW_BLOCK, index);
  }

  void source_role(opw_role role, std::string_view name, const Datum& value, const Datum& other) override {
    switch (role) {
      case OPW_ROLE_INPUT:
        draft.inputs.push_back({std::string(name), checked_id(value), std::nullopt});
        return;
      case OPW_ROLE_OUTPUT:
        draft.outputs.push_back({std::string(name), kept(value)});
        return;
      case OPW_ROLE_UPDATE:
        draft.updates.push_back({checked_id(other), kept(value)});
        return;
      case OPW_ROLE_EXAMPLE:
        if (other.kind == OPW_SIZE) return set_example(size_of(other, symbols), value);
        for (ProgramInput& input : draft.inputs) {
          if (input.value == checked_id(other)) input.example = kept(value);
        }
        return;
      case OPW_ROLE_ASSUMPTION:
        return add_guard(name, value, other);
      case OPW_ROLE_METADATA:
        draft.metadata.emplace_back(name, text_of(value));
        return;
      default:
        throw Fault("a value has an unknown role");
    }
  }

 private:
  void set_example(Sym symbol, const Datum& value) {
    const auto found = ranges_.find(symbol.expr());
    if (found == ranges_.end() || value.kind != OPW_INT)
      throw Fault("an example for a size needs a symbol and a number");
    draft.assumptions.ranges[found->second].example = value.as.i;
  }

  void add_guard(std::string_view text, const Datum& from_user_code, const Datum& place) {
    if (draft.assumptions.guards.size() == most_guards) {
      throw Stop(Diagnostic::limit_exceeded, cat("the program has more than ", most_guards, " guards"));
    }
    SourceNode located;
    located.metadata = kept(place);
    const auto known = from_user_code.kind == OPW_BOOL ? std::optional(from_user_code.as.i != 0) : std::nullopt;
    draft.assumptions.guards.push_back({std::string(text), known, located.location()});
  }

  [[nodiscard]] SourceId checked_id(const Datum& value) const {
    std::ignore = source(value);
    return id_of(value);
  }

  /// A copy that holds only literals, source values and blocks.
  Datum kept(const Datum& datum) {
    const Datum copy = arena.keep(datum);
    for_each_leaf(copy, [&](const Datum& leaf) {
      if (leaf.kind == OPW_BLOCK) {
        std::ignore = block(leaf);
      } else if (leaf.kind >= OPW_SIZE) {
        std::ignore = source(leaf);
      }
    });
    return copy;
  }

  std::shared_ptr<const Input> input_;
  std::vector<StoragePtr> storages_;
  std::vector<std::size_t> open_{0};
  std::size_t node_count_ = 0;
  std::map<const Expr*, std::size_t> ranges_;  ///< the place of each symbol's range
};

}  // namespace

Program read_program(const Registry& registry, std::shared_ptr<const Input> input, const Config& config) {
  const std::string path = input->path().string();
  const std::string where = path.empty() ? "the model" : path;
  const std::vector<const Entry*> readers = registry.all(OPW_ENTRY_READER);
  if (readers.empty())
    throw Stop(Diagnostic::missing_pack, "no reader was found: the plugin 'pt2' is missing or switched off");
  for (const Entry* reader : readers) {
    const auto reading = std::make_shared<Reading>(input);
    const auto text_or_none = [&](const std::string& text) {
      return text.empty() ? Datum{} : reading->arena.text(text);
    };
    try {
      reading->run(*reader,
                   std::array{text_or_none(path), text_or_none(config.program), bool_datum(config.trust_remote_code)});
      Program program = reading->finish();
      program.reader = reading;
      return program;
    } catch (const Decline& decline) {
      if (reading->program.values.empty()) continue;  // not its kind of file
      throw Stop(Diagnostic::unreadable_model, cat(where, ": ", decline.what()));
    } catch (const Fault& fault) {
      throw Stop(Diagnostic::unreadable_model, cat(where, ": ", fault.what()));
    }
  }
  throw Stop(Diagnostic::unreadable_model, cat(where, ": ", describe_file(*input)));
}

}  // namespace opweave::core
