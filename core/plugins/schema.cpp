#include "core/plugins/schema.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>

#include "support/errors.hpp"
#include "support/numbers.hpp"
#include "support/text.hpp"

namespace opweave::impl {
namespace {

using Kind = Parameter::Kind;

constexpr int deepest_default = 16;
constexpr std::size_t longest_fixed_list = 64;

Kind kind_named(std::string_view name) {
  static constexpr std::array<std::pair<std::string_view, Kind>, 14> kinds{{
      {"Tensor", Kind::tensor},
      {"int", Kind::integer},
      {"SymInt", Kind::integer},
      {"float", Kind::real},
      {"bool", Kind::truth},
      {"SymBool", Kind::truth},
      {"Scalar", Kind::scalar},
      {"complex", Kind::scalar},
      {"str", Kind::text},
      {"ScalarType", Kind::dtype},
      {"Device", Kind::placement},
      {"Layout", Kind::placement},
      {"MemoryFormat", Kind::placement},
      {"Generator", Kind::placement},
  }};
  const auto* found = std::ranges::find(kinds, name, &std::pair<std::string_view, Kind>::first);
  return found != kinds.end() ? found->second : Kind::any;
}

class Parser {
 public:
  explicit Parser(std::string_view text) : text_(text) {}

  Schema schema() {
    schema_.name = word(":.");
    if (schema_.name.find("::") == std::string::npos) fail("a name with a namespace");
    expect("(");
    bool keyword_only = false;
    items(")", [&] {
      if (take("...")) {
        schema_.variadic = true;
      } else if (take("*")) {
        keyword_only = true;
      } else {
        schema_.parameters.push_back(parameter(keyword_only));
      }
    });
    expect("->");
    if (take("(")) {
      items(")", [&] { result(); });
    } else {
      result();
    }
    if (!trim(text_.substr(at_)).empty()) fail("the end");
    return std::move(schema_);
  }

 private:
  [[noreturn]] void fail(std::string_view wanted) const {
    throw PluginError(cat("expected ", wanted, " at column ", at_ + 1, " of the schema \"", text_, "\""));
  }
  char peek() {
    while (at_ < text_.size() && std::isspace(static_cast<unsigned char>(text_[at_])) != 0) ++at_;
    return at_ < text_.size() ? text_[at_] : '\0';
  }
  bool take(std::string_view token) {
    peek();
    const bool found = text_.substr(at_).starts_with(token);
    if (found) at_ += token.size();
    return found;
  }
  void expect(std::string_view token) {
    if (!take(token)) fail(cat("'", token, "'"));
  }
  std::string_view word(std::string_view also = {}) {
    peek();
    const std::size_t start = at_;
    while (at_ < text_.size() && (std::isalnum(static_cast<unsigned char>(text_[at_])) != 0 || text_[at_] == '_' ||
                                  also.find(text_[at_]) != std::string_view::npos)) {
      ++at_;
    }
    return text_.substr(start, at_ - start);
  }
  template <class Item>
  void items(std::string_view close, Item&& item) {
    if (take(close)) return;
    item();
    while (take(",")) item();
    expect(close);
  }

  /// "(a!)" and "(a -> *)", but also the arguments of Dict(str, t).
  void annotation(Parameter& parameter) {
    if (at_ >= text_.size() || text_[at_] != '(') return;
    const std::size_t start = at_;
    for (int depth = 0; at_ == start || depth > 0; ++at_) {
      if (at_ >= text_.size()) fail("')'");
      depth += static_cast<int>(text_[at_] == '(') - static_cast<int>(text_[at_] == ')');
    }
    const bool written = text_.substr(start, at_ - start).find('!') != std::string_view::npos;
    if (written) parameter.alias = Parameter::Alias::written;
    if (!written && parameter.kind == Kind::tensor) parameter.alias = Parameter::Alias::viewed;
    if (text_.substr(0, start).ends_with("Dict")) annotation(parameter);
  }

  Parameter type() {
    Parameter parameter;
    peek();
    const std::size_t start = at_;
    const std::string_view base = word(".");
    if (base.empty() && peek() != '(') fail("a type");
    parameter.kind = kind_named(base);
    for (annotation(parameter); peek() == '?' || peek() == '['; annotation(parameter)) {
      if (take("?")) {
        parameter.optional = true;
        continue;
      }
      expect("[");
      const std::string_view length = word();
      std::from_chars(length.begin(), length.end(), parameter.length);
      if (parameter.length > longest_fixed_list) fail("a shorter list");
      expect("]");
      if (parameter.list) parameter.kind = Kind::any;
      parameter.list = true;
      parameter.optional_items = std::exchange(parameter.optional, false);
    }
    parameter.type = trim(text_.substr(start, at_ - start));
    return parameter;
  }

  Parameter parameter(bool keyword_only) {
    Parameter parameter = type();
    parameter.name = word();
    if (parameter.name.empty() || schema_.index_of(parameter.name)) fail("a new name for the parameter");
    parameter.keyword_only = keyword_only;
    if (take("=")) parameter.fallback = literal(parameter, 0);
    return parameter;
  }

  void result() {
    if (take("...")) return;
    schema_.results.push_back(type());
    schema_.results.back().name = word();
  }

  Datum literal(const Parameter& parameter, int depth) {
    if (depth > deepest_default) fail("a flatter default");
    if (take("[")) {
      std::vector<Datum> list;
      items("]", [&] { list.push_back(literal(parameter, depth + 1)); });
      return schema_.arena->list(list);
    }
    if (const char quote = peek(); quote == '"' || quote == '\'') {
      const std::size_t end = text_.find(quote, at_ + 1);
      if (end == std::string_view::npos) fail("a closing quote");
      const std::size_t start = std::exchange(at_, end + 1) + 1;
      return schema_.arena->text(text_.substr(start, end - start));
    }
    const std::string_view token = word(".+-");
    if (token == "None") return {};
    if (token == "True" || token == "False") return bool_datum(token == "True");
    if (parameter.kind == Kind::placement) return schema_.arena->text(placement_named(token, parameter));
    if (parameter.kind == Kind::dtype) return dtype_datum(dtype_default(token));
    if (const auto whole = parsed_number<std::int64_t>(token)) return int_datum(*whole);
    if (const auto real = parsed_number<double>(token)) return float_datum(*real);
    fail("a default value");
  }

  // PyTorch prints the defaults of its enumerations as numbers.
  static std::string_view placement_named(std::string_view token, const Parameter& parameter) {
    if (parameter.type.starts_with("Layout")) return token == "0" ? "strided" : token;
    if (token == "0") return "contiguous_format";
    return token == "1" ? "preserve_format" : token;
  }
  [[nodiscard]] DType dtype_default(std::string_view token) const {
    static constexpr std::array<DType, 8> numbered{u8, i8, i16, i32, i64, f16, f32, f64};
    if (token == "long") return i64;
    if (token == "float") return f32;
    if (token.size() != 1 || token[0] < '0' || token[0] > '7') fail("a dtype");
    return numbered.at(static_cast<std::size_t>(token[0] - '0'));
  }

  std::string_view text_;
  std::size_t at_ = 0;
  Schema schema_;
};

bool item_fits(Kind kind, const Datum& datum) {
  if (datum.kind == OPW_SOURCE) return true;
  const bool integer = datum.kind == OPW_INT || datum.kind == OPW_BOOL || datum.kind == OPW_SIZE;
  const bool number = integer || datum.kind == OPW_FLOAT || datum.kind == OPW_NUMBER;
  switch (kind) {
    case Kind::tensor:
    case Kind::scalar:  // a program passes numbers for tensors, and rules pass tensors of rank 0 for numbers
      return number || datum.kind == OPW_COMPLEX || datum.kind == OPW_TENSOR || datum.kind == OPW_COMPLEX_TENSOR;
    case Kind::integer:
      return integer;
    case Kind::real:
      return number;
    case Kind::truth:
      return datum.kind == OPW_BOOL || datum.kind == OPW_INT || datum.kind == OPW_NUMBER;
    case Kind::text:
      return datum.kind == OPW_STRING;
    case Kind::dtype:
      return datum.kind == OPW_DTYPE;
    default:
      return true;
  }
}

bool fits(const Parameter& parameter, const Datum& datum) {
  if (parameter.kind == Kind::any || datum.kind == OPW_SOURCE) return true;
  if (datum.kind == OPW_NONE) return parameter.optional;
  if (!parameter.list) return item_fits(parameter.kind, datum);
  // A list whose length shows only at run time is a sequence, or a tensor if it holds numbers.
  if (datum.kind == OPW_TENSOR) return parameter.kind == Kind::integer || parameter.kind == Kind::truth;
  if (!is_container(datum)) return datum.kind == OPW_SEQUENCE && parameter.kind == Kind::tensor;
  return std::ranges::all_of(items_of(datum), [&](const Datum& item) {
    return item.kind == OPW_NONE ? parameter.optional_items : item_fits(parameter.kind, item);
  });
}

}  // namespace

std::optional<std::size_t> Schema::index_of(std::string_view parameter) const {
  const auto found = std::ranges::find(parameters, parameter, &Parameter::name);
  return found != parameters.end() ? std::optional<std::size_t>(found - parameters.begin()) : std::nullopt;
}

bool Schema::writes() const {
  return std::ranges::find(parameters, Parameter::Alias::written, &Parameter::alias) != parameters.end();
}

bool Schema::is_view() const {
  return !parameters.empty() && !results.empty() && parameters.front().alias == Parameter::Alias::viewed &&
         results.front().alias == Parameter::Alias::viewed;
}

Schema parse_schema(std::string_view text) { return Parser(text).schema(); }

std::vector<Datum> bind_arguments(const Schema& schema, std::span<const Argument> arguments, Arena& arena) {
  const auto mismatch = [](const auto&... parts) { return Decline(Loss::schema, cat(parts...)); };
  std::vector<std::optional<Datum>> given(schema.parameters.size());
  std::vector<Datum> further;
  std::size_t position = 0;
  for (const Argument& argument : arguments) {
    const std::optional<std::size_t> index = argument.name.empty() ? position : schema.index_of(argument.name);
    ++position;
    if (index && *index < given.size()) {
      if (given[*index]) throw mismatch("argument '", schema.parameters[*index].name, "' is given twice");
      given[*index] = argument.value;
    } else if (schema.variadic) {
      further.push_back(argument.value);
    } else {
      throw index ? mismatch("takes at most ", given.size(), " arguments")
                  : mismatch("has no argument '", argument.name, "'");
    }
  }
  std::vector<Datum> bound;
  bound.reserve(given.size() + further.size());
  for (std::size_t i = 0; i < given.size(); ++i) {
    const Parameter& parameter = schema.parameters[i];
    const std::optional<Datum>& chosen = given[i] ? given[i] : parameter.fallback;
    if (!chosen && !parameter.optional) throw mismatch("argument '", parameter.name, "' is missing");
    Datum datum = chosen.value_or(Datum{});
    if (parameter.length > 0 && (is_literal(datum) || datum.kind == OPW_SIZE)) {
      datum = arena.list(std::vector<Datum>(parameter.length, datum));
    }
    if (given[i] && !fits(parameter, datum))
      throw mismatch("argument '", parameter.name, "' is not of type ", parameter.type);
    bound.push_back(datum);
  }
  bound.insert(bound.end(), further.begin(), further.end());
  return bound;
}

}  // namespace opweave::impl
