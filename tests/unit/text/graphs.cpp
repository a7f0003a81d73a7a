#include "tests/unit/text/graphs.hpp"

#include <cctype>
#include <numeric>

#include "support/text.hpp"
#include "tests/unit/text/statements.hpp"

namespace opweave::impl::text {
namespace {

using Kind = Term::Kind;

bool is_whole_number(std::string_view word) { return word.find_first_not_of("-0123456789") == std::string_view::npos; }
bool is_tensor(const Statement& statement) { return statement.op == "weight" || statement.op == "constant"; }

TensorPtr tensor_in(const Statement& statement, DType dtype, const Shape& shape) {
  std::vector<double> reals(product({shape.begin(), shape.end()}).value());
  std::iota(reals.begin(), reals.end(), 1);
  if (reals.size() != statement.arguments.size() || reals.empty()) return tensor_of_reals(dtype, shape, reals);
  Shape integers;
  for (std::size_t i = 0; i < reals.size(); ++i) {
    reals[i] = std::stod(statement.arguments[i].text);
    if (!is_floating(dtype)) integers.push_back(std::stoll(statement.arguments[i].text));
  }
  return is_floating(dtype) ? tensor_of_reals(dtype, shape, reals) : tensor_of_integers(dtype, shape, integers);
}

class NamedSizes {
 public:
  NamedSizes(Symbols& symbols, std::int64_t lowest) : symbols_(symbols), lowest_(lowest) {}

  Sym of(const std::string& word) {
    if (is_whole_number(word)) return std::stoll(word);
    if (!known_.contains(word)) known_.emplace(word, symbols_.symbol(word, lowest_));
    return known_.at(word);
  }

 private:
  Symbols& symbols_;
  std::int64_t lowest_;
  std::map<std::string, Sym> known_;
};

class ModelReader {
 public:
  std::unique_ptr<Model> read(const Term& whole) && {
    model_->opsets[""] = std::stoi(whole.text.substr(whole.text.find(' ')));
    fill(model_->main(), whole);
    for (const Term& output : whole.body.back().arguments) model_->output_names.push_back(output.keyword);
    return std::move(model_);
  }

 private:
  Type type_in(std::string_view text) {
    constexpr std::string_view sequence = "sequence of ";
    Type type{.sequence = text.starts_with(sequence)};
    const auto [dtype, sizes] = split_type(text.substr(type.sequence ? sequence.size() : 0));
    type.dtype = dtype_named(dtype).value_or(undefined);
    if (sizes == std::vector<std::string>{"..."}) return type;
    type.dims.emplace();
    for (const std::string& size : sizes) type.dims->push_back(sizes_.of(size));
    return type;
  }

  Value* define(const Term& term, Graph* graph) {
    Value* value = values_[term.text] = model_->add_value(type_in(term.type), graph);
    if (!is_whole_number(term.text)) value->name = term.text;
    return value;
  }

  [[nodiscard]] Value* use(const Term& term) const {
    return term.kind == Kind::value ? values_.at(term.text) : nullptr;
  }

  template <class Item, class Convert>
  static std::vector<Item> list_in(const Term& list, Convert convert) {
    std::vector<Item> items;
    for (const Term& item : list.items) items.push_back(convert(item.text));
    return items;
  }

  AttributeValue attribute_in(const Term& term, Graph& parent) {
    if (term.kind == Kind::string) return term.text;
    if (term.kind == Kind::block) {
      Graph& graph = model_->graphs.emplace_back(Graph{.parent = &parent});
      fill(graph, term);
      return &graph;
    }
    if (term.kind == Kind::list) {
      if (!term.items.empty() && term.items[0].kind == Kind::string) return list_in<std::string>(term, std::identity());
      if (term.items.empty() || is_whole_number(term.items[0].text)) {
        return list_in<std::int64_t>(term, [](const std::string& word) { return std::stoll(word); });
      }
      return list_in<float>(term, [](const std::string& word) { return std::stof(word); });
    }
    if (const std::size_t call = term.text.find(" constant("); call != std::string::npos) {
      const Type type = type_in(term.text.substr(0, call));
      return tensor_in(parse(cat("()", term.text.substr(call), "\nreturn")).body[0], type.dtype,
                       *static_sizes(*type.dims));
    }
    return is_whole_number(term.text) ? AttributeValue(std::int64_t{std::stoll(term.text)}) : std::stof(term.text);
  }

  void add_node(const Statement& statement, Graph& graph) {
    Node& node = model_->nodes.emplace_back(Node{.op = statement.op, .checks = statement.prefix == "check"});
    if (const std::size_t colons = node.op.find("::"); colons != std::string::npos) {
      node.domain = node.op.substr(0, colons);
      node.op.erase(0, colons + 2);
    }
    for (const Term& argument : statement.arguments) {
      if (argument.keyword.empty()) node.inputs.push_back(use(argument));
      if (!argument.keyword.empty()) node.attributes.push_back({argument.keyword, attribute_in(argument, graph)});
    }
    for (const Term& result : statement.results) node.outputs.emplace_back(define(result, &graph))->producer = &node;
    graph.nodes.push_back(&node);
  }

  void fill(Graph& graph, const Term& block) {
    for (const Term& input : block.items) graph.inputs.push_back(define(input, &graph));
    for (const Statement& statement : block.body) {
      if (statement.op == "return") {
        for (const Term& output : statement.arguments) graph.outputs.push_back(use(output));
      } else if (statement.op == "metadata") {
        model_->metadata.emplace_back(statement.arguments[0].text, statement.arguments[1].text);
      } else if (is_tensor(statement)) {
        Value* value = define(statement.results[0], nullptr);
        value->data = tensor_in(statement, value->type.dtype, *static_sizes(*value->type.dims));
        if (statement.op == "constant") value->name.clear();
      } else {
        add_node(statement, graph);
      }
    }
  }

  std::unique_ptr<Model> model_ = std::make_unique<Model>(Model{.symbols = std::make_shared<Symbols>()});
  NamedSizes sizes_{*model_->symbols, 0};
  std::map<std::string, Value*> values_;
};

class ProgramReader {
 public:
  Program read(const Term& whole) && {
    for (const Term& input : whole.items) program_.inputs.push_back({input.text, id_of(define(input)), {}});
    add_nodes(whole, 0);
    for (const Argument& output : arguments_of(whole.body.back()))
      program_.outputs.push_back({std::string(output.name), output.value});
    return std::move(program_);
  }

 private:
  static std::string inside(const std::string& call) {
    return call.substr(call.find('(') + 1, call.size() - call.find('(') - 2);
  }

  RecordedType type_in(const std::string& text) {
    if (text == "?") return {};
    if (text == "SymInt") return {.kind = OPW_SIZE, .dtype = i64};
    if (text.starts_with("SymInt(")) return {.kind = OPW_SIZE, .dtype = i64, .value = sizes_.of(inside(text))};
    if (text.starts_with("Sym")) return {.kind = OPW_NUMBER, .dtype = text == "SymBool" ? boolean : f64};
    const bool sequence = text.starts_with("Sequence(");
    const auto [dtype, sizes] = split_type(sequence ? inside(text) : text);
    RecordedType type{.kind = sequence ? OPW_SEQUENCE : OPW_TENSOR, .dtype = dtype_named(dtype).value_or(undefined)};
    if (sizes == std::vector<std::string>{"..."}) return type;
    type.shape.emplace();
    for (const std::string& size : sizes)
      type.shape->push_back(size == "?" ? std::nullopt : std::optional(sizes_.of(size)));
    type.strides = RecordedDims(sizes.size(), Sym(1));
    for (std::size_t i = sizes.size(); i > 1; --i)
      (*type.strides)[i - 2] = *(*type.strides)[i - 1] * (*type.shape)[i - 1].value_or(1);
    type.offset = 0;
    return type;
  }

  Datum define(const Term& term) {
    if (term.kind == Kind::word) return {};
    if (term.kind == Kind::value)
      return values_[term.text] = source_datum(program_.add_value({term.text, type_in(term.type)}));
    std::vector<Datum> items;
    for (const Term& item : term.items) items.push_back(define(item));
    return arena_.list(items);
  }

  Datum literal(const std::string& word) {
    if (word == "None") return {};
    if (word == "True" || word == "False") return bool_datum(word == "True");
    if (const std::optional<DType> dtype = dtype_named(word)) return dtype_datum(*dtype);
    if (word.starts_with("SymInt(")) return size_datum(sizes_.of(inside(word)));
    return is_whole_number(word) ? int_datum(std::stoll(word)) : float_datum(std::stod(word));
  }

  Datum use(const Term& term) {
    if (term.kind == Kind::value) return values_.at(term.text);
    if (term.kind == Kind::word) return literal(term.text);
    if (term.kind == Kind::string) return arena_.text(term.text);
    if (term.kind == Kind::block) {
      const std::size_t index = program_.blocks.size();
      Block& block = program_.blocks.emplace_back();
      for (const Term& input : term.items) block.inputs.push_back(id_of(define(input)));
      add_nodes(term, index);
      for (const Argument& output : arguments_of(term.body.back())) block.outputs.push_back(output.value);
      return handle(OPW_BLOCK, index);
    }
    std::vector<Datum> items;
    for (const Term& item : term.items) items.push_back(use(item));
    return arena_.container(term.kind == Kind::list ? OPW_LIST : OPW_TUPLE, items);
  }

  std::vector<Argument> arguments_of(const Statement& statement) {
    std::vector<Argument> arguments;
    for (const Term& argument : statement.arguments)
      arguments.push_back({arena_.copy(argument.keyword), use(argument)});
    return arguments;
  }

  void assume(const std::vector<Term>& arguments) {
    if (arguments[0].kind == Kind::string) return program_.assumptions.guards.push_back({arguments[0].text});
    Range& range = program_.assumptions.ranges.emplace_back(Range{sizes_.of(arguments[0].text), 0, unbounded, {}});
    for (const Term& argument : std::span(arguments).subspan(1)) {
      const std::int64_t number = std::stoll(argument.text);
      if (argument.keyword == "min") range.lowest = number;
      if (argument.keyword == "max") range.highest = number;
      if (argument.keyword == "example") range.example = number;
    }
  }

  void add_node(const Statement& statement, std::vector<SourceNode>& nodes) {
    SourceNode node{{arena_.copy(statement.op), arguments_of(statement)}};
    if (statement.prefix == "or") return nodes.back().fusions.push_back({node});
    for (const Term& result : statement.results) node.results.push_back(define(result));
    if (!statement.results.empty()) node.name = arena_.copy(statement.results[0].text);
    node.metadata = arena_.container(OPW_DICT, std::array{arena_.text("module"), arena_.text(statement.comment)});
    node.number = ++nodes_;
    nodes.push_back(std::move(node));
  }

  void add_nodes(const Term& block, std::size_t index) {
    for (const Statement& statement : std::span(block.body).first(block.body.size() - 1)) {
      if (statement.op == "assume") {
        assume(statement.arguments);
      } else if (statement.op == "require") {
        program_.conditions.push_back({.text = statement.arguments[0].text});
      } else if (statement.op == "update") {
        program_.updates.push_back({id_of(use(statement.arguments[0])), use(statement.arguments[1])});
      } else if (is_tensor(statement)) {
        SourceValue& weight = program_.values[id_of(define(statement.results[0]))];
        Shape shape;
        for (const std::optional<Sym>& size : *weight.type.shape) shape.push_back(size->value());
        weight.data = tensor_in(statement, weight.type.dtype, shape);
      } else {
        add_node(statement, program_.blocks[index].nodes);
      }
    }
  }

  Program program_;
  Arena& arena_ = *program_.arena;
  NamedSizes sizes_{*program_.symbols, -unbounded};
  std::map<std::string, Datum> values_;
  std::size_t nodes_ = 0;
};

}  // namespace

std::unique_ptr<Model> parse_model(std::string_view source) { return ModelReader().read(parse(source)); }
Program parse_program(std::string_view source) { return ProgramReader().read(parse(source)); }

}  // namespace opweave::impl::text
