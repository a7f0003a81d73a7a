#include "exporter/read/read.hpp"

#include "core/plugins/context.hpp"
#include "exporter/read/identify.hpp"
#include "ir/torch/verify.hpp"
#include "ir/torch/weights.hpp"
#include "support/text.hpp"

namespace opweave::impl {
namespace {

constexpr std::size_t most_nodes = 1'000'000;
constexpr std::size_t most_guards = 10'000;
constexpr std::size_t highest_rank = 64;

struct Unfinished {
  Program built;
};

/// Builds a program from a reader's calls. Afterwards it only serves read_input, to the reader's storages.
class Reading final : private Unfinished, public opw_context {
 public:
  Reading(std::shared_ptr<const Input> input, const Config& config) : opw_context(built), input_(std::move(input)) {
    built.pack_options = config.pack_options;
  }

  Program finish() {
    if (open_.size() != 1) throw PluginError("a subgraph is left open");
    verify_graph(built);
    storages_.clear();
    return std::move(built);
  }

  Datum about(opw_question question, const Datum& subject) override {
    if (question == OPW_ABOUT_INPUT_SIZE) return int_datum(static_cast<std::int64_t>(input_->size()));
    return opw_context::about(question, subject);
  }

  void read_input(std::uint64_t offset, std::span<std::byte> out) override { input_->read(offset, out); }

  Datum source_symbol(std::string_view name, std::int64_t lowest, std::int64_t highest) override {
    if (lowest > highest) throw PluginError(cat("the size ", name, " has an empty range"));
    const Sym symbol = symbols.symbol(std::string(name), -unbounded);
    ranges_.emplace(symbol.expr(), built.assumptions.ranges.size());
    built.assumptions.ranges.push_back({symbol, lowest, highest, std::nullopt});
    return size_datum(symbol);
  }

  std::int64_t source_storage(const opw_storage& storage) override {
    storages_.push_back(make_storage(input_, storage));
    return static_cast<std::int64_t>(storages_.size()) - 1;
  }

  Datum source_value(std::string_view name, const opw_type& type, std::int64_t storage) override {
    SourceValue value{.name = std::string(name), .type = recorded(type), .storage = storage};
    if (value.type.shape && value.type.shape->size() > highest_rank) {
      throw ExportError(Diagnostic::limit_exceeded, cat("'", name, "' has more than ", highest_rank, " dimensions"));
    }
    if (storage != -1) {
      if (storage < 0 || storage >= std::ssize(storages_) || !storages_[static_cast<std::size_t>(storage)])
        throw PluginError("a handle is no storage");
      value.data = cut_weight(storages_[static_cast<std::size_t>(storage)], value.type, name);
    }
    return source_datum(built.add_value(std::move(value)));
  }

  void source_node(const opw_source_node& description) override {
    if (++node_count_ > most_nodes)
      throw ExportError(Diagnostic::limit_exceeded, cat("the program has more than ", most_nodes, " nodes"));
    if (description.op == nullptr) throw PluginError("a node has no operator");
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
    built.blocks[open_.back()].nodes.push_back(std::move(added));
  }

  void open_block() override {
    if (open_.size() > deepest_block) {
      throw ExportError(Diagnostic::limit_exceeded, cat("subgraphs are nested more than ", deepest_block, " deep"));
    }
    open_.push_back(built.blocks.size());
    built.blocks.emplace_back();
  }

  Datum close_block(Data inputs, Data outputs) override {
    if (open_.size() == 1) throw PluginError("no subgraph is open");
    const std::size_t index = open_.back();
    open_.pop_back();
    for (const Datum& input : inputs) built.blocks[index].inputs.push_back(checked_id(input));
    for (const Datum& output : outputs) built.blocks[index].outputs.push_back(kept(output));
    return handle(OPW_BLOCK, index);
  }

  void source_role(opw_role role, std::string_view name, const Datum& value, const Datum& other) override {
    switch (role) {
      case OPW_ROLE_INPUT:
        built.inputs.push_back(
            {std::string(name), checked_id(value), std::nullopt, other.kind == OPW_BOOL && other.as.i != 0});
        return;
      case OPW_ROLE_OUTPUT:
        built.outputs.push_back({std::string(name), kept(value)});
        return;
      case OPW_ROLE_UPDATE:
        built.updates.push_back({checked_id(other), kept(value)});
        return;
      case OPW_ROLE_EXAMPLE:
        if (other.kind == OPW_SIZE) return set_example(size_of(other, symbols), value);
        for (ProgramInput& input : built.inputs) {
          if (input.value == checked_id(other)) input.example = kept(value);
        }
        return;
      case OPW_ROLE_ASSUMPTION:
        return add_guard(name, value, other);
      case OPW_ROLE_METADATA:
        built.metadata.emplace_back(name, text_of(value));
        return;
      case OPW_ROLE_WEIGHT:
        return declare_weight(built.values[checked_id(value)], name);
      default:
        throw PluginError("a value has an unknown role");
    }
  }

 private:
  /// It gets a storage's number, since it shares memory with no other weight.
  void declare_weight(SourceValue& weight, std::string_view name) {
    weight.name = name;
    weight.data = declared_weight(weight.type, name);
    weight.type.offset = 0;
    weight.storage = std::ssize(storages_);
    storages_.emplace_back();
  }

  void set_example(Sym symbol, const Datum& value) {
    const auto found = ranges_.find(symbol.expr());
    if (found == ranges_.end() || value.kind != OPW_INT)
      throw PluginError("an example for a size needs a symbol and a number");
    built.assumptions.ranges[found->second].example = value.as.i;
  }

  void add_guard(std::string_view text, const Datum& from_user_code, const Datum& place) {
    if (built.assumptions.guards.size() == most_guards) {
      throw ExportError(Diagnostic::limit_exceeded, cat("the program has more than ", most_guards, " guards"));
    }
    SourceNode located;
    located.metadata = kept(place);
    const auto known = from_user_code.kind == OPW_BOOL ? std::optional(from_user_code.as.i != 0) : std::nullopt;
    built.assumptions.guards.push_back({std::string(text), known, located.location()});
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
    throw ExportError(Diagnostic::missing_pack, "no reader was found: the plugin 'pt2' is missing or switched off");
  for (const Entry* reader : readers) {
    const auto reading = std::make_shared<Reading>(input, config);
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
      throw ExportError(Diagnostic::unreadable_model, cat(where, ": ", decline.what()));
    } catch (const PluginError& fault) {
      throw ExportError(Diagnostic::unreadable_model, cat(where, ": ", fault.what()));
    }
  }
  throw ExportError(Diagnostic::unreadable_model, cat(where, ": ", describe_file(*input)));
}

}  // namespace opweave::impl
