// What a callback can ask of the host, and do to the graph.
#pragma once

#include <algorithm>
#include <initializer_list>
#include <opweave/pack/values.hpp>

namespace opweave {

/// Operands written in braces, or collected in a vector.
class Operands {
 public:
  Operands() = default;
  Operands(std::initializer_list<Arg> items) : items_(items) {}
  template <class T>
  Operands(const std::vector<T>& items) : items_(items.begin(), items.end()) {}
  [[nodiscard]] Arg list() const { return Arg::container(OPW_LIST, items_); }

 private:
  Args items_;
};

/// A node of the ONNX graph, as a rewrite sees it. It is false where there is none.
struct OnnxNode {
  std::string_view op;  ///< "Conv", or "com.acme::Conv"
  Values inputs;        ///< with a false one for an input that is left out or is no tensor
  Values outputs;
  Arg attributes;  ///< a dict

  explicit operator bool() const { return !op.empty(); }
  /// None if the node leaves it to its default.
  [[nodiscard]] Arg attribute(std::string_view name) const { return attributes.find(name); }
};

template <class T>
struct Converter;

class Context {
 public:
  Context(const opw_api& api, opw_context* handle) : api_(api), handle_(handle) {}
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;
  ~Context() = default;

  // Emitting. Whatever the target cannot take, even with widening and expansions, declines the rule.

  /// Appends an ONNX node. A number, a size or a list of them among the inputs takes the dtype that the schema implies.
  Value op(const char* type, const Operands& inputs, const Attributes& attributes = {}) {
    return {this, ops(type, 1, inputs, attributes).front().raw()};
  }
  /// The same for several outputs, or a sequence.
  Args ops(const char* type, std::size_t outputs, const Operands& inputs, const Attributes& attributes = {}) {
    std::vector<opw_value> results(outputs);
    check(api_.emit(handle_, type, inputs.list().raw(), dict(attributes).raw(), outputs, results.data()));
    Args wrapped;
    for (const opw_value& result : results) wrapped.emplace_back(this, result);
    return wrapped;
  }
  /// Runs another source operator or a building block, promotion and defaults included.
  template <class Result = Value>
  Result call(const char* op, const Operands& arguments, const Attributes& keywords = {}) {
    return ask(api_.call, op, arguments.list().raw(), dict(keywords).raw()).template as<Result>();
  }
  Value cast(Value x, DType dtype) { return x.dtype() == dtype ? x : op("Cast", {x}, {{"to", dtype}}); }
  /// A number, a size, nested lists of them or a tensor, as a tensor of `dtype`; by default bool, int64 or float32.
  Value tensor(const Arg& value, DType dtype = undefined) {
    return {this, ask(api_.to_tensor, value.raw(), static_cast<opw_dtype>(dtype)).raw()};
  }
  /// An int64 tensor of rank 1.
  Value ints(const Sizes& sizes) { return tensor(sizes, i64); }
  Value ints(SymInt size) { return ints(Sizes{size}); }
  /// A constant from its elements' bytes, in row-major order.
  Value constant(DType dtype, const Ints& shape, const void* bytes) {
    return {this, ask(api_.constant, static_cast<opw_dtype>(dtype), Arg(shape).raw(), bytes).raw()};
  }
  /// The one element of an integer tensor.
  SymInt to_size(Value x) { return {this, ask(api_.size_op, OPW_SIZE_OF_TENSOR, Arg(x).raw(), opw_value{}).raw()}; }
  /// The one element of a float or bool tensor, as a number that promotes like a Python one.
  Scalar to_number(Value x) {
    if (const auto known = x.number()) return x.dtype() == boolean ? Arg(*known != 0) : Arg(*known);
    opw_value raw = Arg(x.rank() == 0 ? x : op("Reshape", {x, Ints{}})).raw();
    raw.kind = OPW_NUMBER;
    return {this, raw};
  }
  /// Declares sizes of `x` that inference could not find, and returns it. None leaves a size as it is.
  Value assume_shape(Value x, const Operands& shape) {
    check(api_.assume_shape(handle_, Arg(x).raw(), shape.list().raw()));
    return x;
  }
  /// The result is right only where `condition` holds, so the model fails elsewhere. A condition is a bool, a size that
  /// must not be 0, or a tensor of one element. `text` says it in the user's terms, as in "the scores are sorted".
  void require(const Arg& condition, const std::string& text) {
    check(api_.require(handle_, condition.raw(), text.c_str()));
  }
  /// The same for a comparison of sizes, as in `require(x.size(0), "!=", 1)`.
  void require(SymInt a, const char* comparison, SymInt b) { require(Arg::tuple({comparison, a, b}), {}); }
  /// PyTorch's shape function for this operator makes this comparison, and the rule is right on both sides of it. The
  /// guard that the capture recorded for it then needs no check.
  void compares(SymInt a, const char* comparison, SymInt b) { note_comparison(a, comparison, b, 0); }
  /// The same for a comparison without which PyTorch raises an error.
  void implies(SymInt a, const char* comparison, SymInt b) { note_comparison(a, comparison, b, 1); }
  /// Runs `first`; if it declines, undoes it and runs `second`.
  template <class First, class Second>
  auto either(First&& first, Second&& second) -> decltype(first()) {
    const Arg point = ask(api_.mark);
    try {
      return first();
    } catch (const Declined&) {
      check(api_.roll_back(handle_, point.raw()));
      return second();
    }
  }

  // Subgraphs

  /// Lowers a source block in place.
  Args lower(const Arg& block, const Operands& arguments);
  /// An ONNX subgraph, for an attribute. `body` gets one Arg for each of `inputs`, and returns the outputs as Args.
  template <class Body>
  Arg graph(const std::vector<Type>& inputs, Body&& body) {
    Args types;
    for (const Type& type : inputs) types.push_back(make_type(type));
    const Arg formals = ask(api_.open_graph, Arg(types).raw());
    Arg outputs;
    try {
      outputs = Arg(body(formals.template as<Args>()));
    } catch (...) {
      opw_value abandoned{};
      api_.close_graph(handle_, opw_value{}, &abandoned);
      throw;
    }
    return ask(api_.close_graph, outputs.raw());
  }

  // The current node

  std::string_view op_name() { return text(OPW_ABOUT_OPERATOR); }
  std::string_view node_name() { return text(OPW_ABOUT_NAME); }
  std::string_view module_path() { return text(OPW_ABOUT_MODULE_PATH); }
  /// A string, or none.
  Arg metadata(std::string_view key) { return about(OPW_ABOUT_METADATA).find(key); }
  /// An argument as the program wrote it, whose type() has the recorded strides. None if another rule is calling.
  Arg source_argument(std::string_view name) { return about(OPW_ABOUT_ARGUMENTS).find(name); }
  /// False only if nothing reads this result, so that the rule may return none for it.
  bool uses_result(std::size_t index) {
    const Arg results = about(OPW_ABOUT_RESULTS);
    return results.is_none() || (index < results.size() && !results[index].is_none());
  }
  /// In an expansion, a rewrite or a target operator's inference: an attribute of the ONNX node, or none.
  Arg attribute(std::string_view name) { return about(OPW_ABOUT_ATTRIBUTES).find(name); }
  void warn(const std::string& text) { api_.say(handle_, OPW_SAY_WARNING, text.c_str()); }

  /// The value of one of the pack's own options: see Pack::option.
  Arg option(std::string_view name) { return about(OPW_ABOUT_OPTION, name); }
  /// Whether `x` is a weight or another constant, of any size.
  bool is_constant(Value x) { return about(OPW_ABOUT_IS_CONSTANT, x).is(1); }

  // The graph, for rewrites

  /// The node that computes `x`. None does for an input or a constant.
  OnnxNode producer(Value x) { return node_in(about(OPW_ABOUT_PRODUCER, x)); }
  /// One node for each use of `x`, with a false one where `x` is an output of the graph.
  std::vector<OnnxNode> uses(Value x) {
    const Arg found = about(OPW_ABOUT_USES, x);
    std::vector<OnnxNode> nodes;
    for (std::size_t i = 0; i < found.size(); ++i) nodes.push_back(node_in(found[i]));
    return nodes;
  }

  // The C interface, for what the rest leaves out

  Arg about(opw_question question, const Arg& subject = {}) { return ask(api_.about, question, subject.raw()); }
  /// What an inference callback returns for one result.
  Arg make_type(const Type& type) {
    return with_raw_type(type, [&](const opw_type& raw) { return ask(api_.make_type, &raw); });
  }
  template <class Use>
  static Arg with_raw_type(const Type& type, Use&& use) {
    const Arg shape = type.shape;
    const Arg strides = type.strides;
    return use(opw_type{sizeof(opw_type), type.kind, static_cast<opw_dtype>(type.dtype), shape.raw(), strides.raw(),
                        Arg(type.offset).raw(), Arg(type.value).raw()});
  }
  opw_type raw_type(const opw_value& value) {
    opw_type type{};
    type.size = sizeof(type);
    check(api_.type_of(handle_, value, &type));
    return type;
  }
  /// Calls a function of the table whose last parameter is its result.
  template <class Function, class... Parameters>
  Arg ask(Function function, const Parameters&... parameters) {
    opw_value result{};
    check(function(handle_, parameters..., &result));
    return {this, result};
  }
  void check(opw_status status) {
    if (status == OPW_DECLINED) decline(api_.message(handle_));
    if (status != OPW_OK) fail(api_.message(handle_));
  }
  [[nodiscard]] const opw_api& api() const { return api_; }
  [[nodiscard]] opw_context* handle() const { return handle_; }

  /// Those of `entries` that are not none.
  static Arg dict(const Attributes& entries) {
    Args items;
    for (const Named& entry : entries) {
      if (!entry.value.is_none()) items.insert(items.end(), {Arg(entry.name), entry.value});
    }
    return Arg::container(OPW_DICT, std::move(items));
  }

 private:
  friend struct Converter<OnnxNode>;

  void note_comparison(SymInt a, const char* comparison, SymInt b, std::int32_t must_hold) {
    if (!a.known() || !b.known()) check(api_.compares(handle_, Arg::tuple({comparison, a, b}).raw(), must_hold));
  }
  OnnxNode node_in(const Arg& node) {
    if (node.is_none()) return {};
    const auto tensors = [&](const Arg& list) {
      Values values(list.size());
      for (std::size_t i = 0; i < list.size(); ++i) {
        if (list[i].kind() == OPW_TENSOR) values[i] = Value(this, list[i].raw());
      }
      return values;
    };
    const opw_value op = node[0].raw();
    return {{op.as.text, op.count}, tensors(node[1]), tensors(node[2]), node[3]};
  }

  std::string_view text(opw_question question) {
    const opw_value raw = about(question).raw();
    return {raw.as.text, raw.count};
  }

  const opw_api& api_;
  opw_context* handle_;
};

// Conversions from Arg

template <class T>
struct Converter {
  static T from(const Arg& arg) {
    const opw_value& raw = arg.raw_;
    const bool whole = raw.kind == OPW_INT || raw.kind == OPW_BOOL;
    if constexpr (std::same_as<T, Arg>) {
      return arg;
    } else if constexpr (std::same_as<T, Value>) {
      if (raw.kind == OPW_TENSOR) return {arg.cx_, raw};
      if (raw.kind == OPW_COMPLEX_TENSOR || raw.kind == OPW_COMPLEX) decline("does not take complex numbers");
      if (arg.cx_ == nullptr || !(arg.is_literal() || raw.kind == OPW_SIZE || raw.kind == OPW_NUMBER)) {
        decline("needs a tensor");
      }
      return arg.cx_->tensor(arg);
    } else if constexpr (std::same_as<T, Complex>) {
      if (raw.kind != OPW_COMPLEX_TENSOR) decline("needs a complex tensor");
      return {Value(arg.cx_, detail::raw(OPW_TENSOR, raw.as.i))};
    } else if constexpr (std::same_as<T, SymInt>) {
      if (whole) return raw.as.i;
      if (raw.kind != OPW_SIZE) decline("needs an integer");
      return {arg.cx_, raw};
    } else if constexpr (std::integral<T>) {
      if (!whole) decline("needs an integer or a flag that is known at export");
      return static_cast<T>(raw.as.i);
    } else if constexpr (std::same_as<T, double>) {
      if (!arg.is_literal()) decline("needs a number that is known at export");
      return whole ? static_cast<double>(raw.as.i) : raw.as.f;
    } else if constexpr (std::same_as<T, DType>) {
      if (raw.kind != OPW_DTYPE && raw.kind != OPW_INT) decline("needs a dtype");
      return static_cast<DType>(raw.as.i);
    } else {
      static_assert(std::same_as<T, std::string_view> || std::same_as<T, std::string>, "not a parameter type");
      if (raw.kind != OPW_STRING) decline("needs a string");
      return T(raw.as.text, raw.count);
    }
  }
};

template <>
struct Converter<OnnxNode> {
  static OnnxNode from(const Arg& arg) { return arg.cx_ != nullptr ? arg.cx_->node_in(arg) : OnnxNode(); }
};

template <class T>
struct Converter<std::optional<T>> {
  static std::optional<T> from(const Arg& arg) {
    if (arg.is_none()) return std::nullopt;
    return arg.as<T>();
  }
};

template <class T>
struct Converter<std::vector<T>> {
  static std::vector<T> from(const Arg& arg) {
    std::vector<T> items;
    for (std::size_t i = 0; i < arg.size(); ++i) items.push_back(arg[i].template as<T>());
    return items;
  }
};

template <class... T>
struct Converter<std::tuple<T...>> {
  static std::tuple<T...> from(const Arg& arg) {
    std::size_t next = 0;
    return std::tuple<T...>{arg[next++].template as<T>()...};
  }
};

template <class A, class B>
struct Converter<std::pair<A, B>> {
  static std::pair<A, B> from(const Arg& arg) { return {arg[0].template as<A>(), arg[1].template as<B>()}; }
};

template <class T>
T Arg::as() const {
  return Converter<T>::from(*this);
}

inline Args Context::lower(const Arg& block, const Operands& arguments) {
  return ask(api_.lower_block, block.raw(), arguments.list().raw()).as<Args>();
}

inline Type Arg::type() const {
  if (cx_ == nullptr) decline("needs a tensor");
  const opw_type raw = cx_->raw_type(raw_);
  return {raw.kind,
          static_cast<DType>(raw.dtype),
          Arg(cx_, raw.shape).as<std::optional<Args>>(),
          Arg(cx_, raw.strides).as<std::optional<Args>>(),
          Arg(cx_, raw.offset).as<std::optional<SymInt>>(),
          Arg(cx_, raw.value).as<std::optional<SymInt>>()};
}

// SymInt

inline SymInt SymInt::apply(opw_size_op op, SymInt a, SymInt b) {
  if (Context* cx = a.known() ? b.cx_ : a.cx_; !a.known() || !b.known()) {
    return {cx, cx->ask(cx->api().size_op, op, a.raw_, b.raw_).raw()};
  }
  const std::int64_t x = *a;
  const std::int64_t y = *b;
  if (op == OPW_SIZE_MIN || op == OPW_SIZE_MAX) return op == OPW_SIZE_MIN ? std::min(x, y) : std::max(x, y);
  if (op == OPW_SIZE_BROADCAST) return x == 1 ? y : x;
  std::int64_t result = 0;
  if (op == OPW_SIZE_ADD || op == OPW_SIZE_MUL) {
    if (op == OPW_SIZE_ADD ? __builtin_add_overflow(x, y, &result) : __builtin_mul_overflow(x, y, &result)) {
      decline("a size does not fit in 64 bits");
    }
    return result;
  }
  if (y == 0) decline("a size is divided by zero");
  if (y == -1) return op == OPW_SIZE_MOD ? SymInt(0) : -a;
  const bool rounded_up = x % y != 0 && (x < 0) != (y < 0);
  return op == OPW_SIZE_MOD ? (x % y) + (rounded_up ? y : 0) : (x / y) - (rounded_up ? 1 : 0);
}

inline std::int64_t SymInt::bound(std::size_t which) const {
  return known() ? raw_.as.i : cx_->about(OPW_ABOUT_BOUNDS, *this)[which].as<std::int64_t>();
}

// Value

inline DType Value::dtype() const {
  if (!*this) decline("needs a tensor");
  return static_cast<DType>(cx_->raw_type(raw_).dtype);
}

inline bool Value::has_rank() const { return *this && cx_->raw_type(raw_).shape.kind != OPW_NONE; }

inline Sizes Value::shape() const {
  if (!has_rank()) decline("needs a tensor whose rank is known at export");
  return Arg(cx_, cx_->raw_type(raw_).shape).as<Sizes>();
}

inline std::int64_t Value::rank() const { return static_cast<std::int64_t>(shape().size()); }

inline std::int64_t Value::axis(std::int64_t dim) const {
  const std::int64_t axes = std::max<std::int64_t>(rank(), 1);
  if (dim < -axes || dim >= axes) decline("dimension " + std::to_string(dim) + " is out of range");
  return dim < 0 ? dim + axes : dim;
}

inline SymInt Value::size(std::int64_t dim) const {
  const auto index = static_cast<std::size_t>(axis(dim));
  const Sizes sizes = shape();
  return sizes.empty() ? SymInt(1) : sizes[index];
}

inline std::optional<Args> Value::elements() const {
  if (!*this) return std::nullopt;
  return cx_->about(OPW_ABOUT_ELEMENTS, *this).as<std::optional<Args>>();
}

inline std::optional<double> Value::number() const {
  if (!has_rank() || !numel().is(1)) return std::nullopt;
  const auto known = elements();
  if (!known || !known->front().is_literal()) return std::nullopt;
  return known->front().as<double>();
}

// Operators are single ONNX nodes: both sides have one dtype, a number takes the tensor's, and / truncates integers.

namespace detail {

template <class A, class B>
concept TensorOperands =
    (std::same_as<A, Value> && std::convertible_to<B, Arg>) || (std::same_as<B, Value> && std::convertible_to<A, Arg>);

inline Value binary(const char* op, Context& cx, const Arg& a, const Arg& b) { return cx.op(op, {a, b}); }

template <class A, class B>
Value binary(const char* op, const A& a, const B& b) {
  if constexpr (std::same_as<A, Value>) {
    return binary(op, a.context(), a, b);
  } else {
    return binary(op, b.context(), a, b);
  }
}

}  // namespace detail

// clang-format off
template <class A, class B> requires detail::TensorOperands<A, B>
Value operator+(const A& a, const B& b) { return detail::binary("Add", a, b); }
template <class A, class B> requires detail::TensorOperands<A, B>
Value operator-(const A& a, const B& b) { return detail::binary("Sub", a, b); }
template <class A, class B> requires detail::TensorOperands<A, B>
Value operator*(const A& a, const B& b) { return detail::binary("Mul", a, b); }
template <class A, class B> requires detail::TensorOperands<A, B>
Value operator/(const A& a, const B& b) { return detail::binary("Div", a, b); }
template <class A, class B> requires detail::TensorOperands<A, B>
Value operator<(const A& a, const B& b) { return detail::binary("Less", a, b); }
template <class A, class B> requires detail::TensorOperands<A, B>
Value operator>(const A& a, const B& b) { return detail::binary("Greater", a, b); }
template <class A, class B> requires detail::TensorOperands<A, B>
Value operator<=(const A& a, const B& b) { return detail::binary("LessOrEqual", a, b); }
template <class A, class B> requires detail::TensorOperands<A, B>
Value operator>=(const A& a, const B& b) { return detail::binary("GreaterOrEqual", a, b); }
template <class A, class B> requires detail::TensorOperands<A, B>
Value equal(const A& a, const B& b) { return detail::binary("Equal", a, b); }
// clang-format on

inline Value operator-(Value x) { return x.context().op("Neg", {x}); }
/// These three take bool tensors.
inline Value operator~(Value x) { return x.context().op("Not", {x}); }
inline Value operator&(Value a, Value b) { return detail::binary("And", a, b); }
inline Value operator|(Value a, Value b) { return detail::binary("Or", a, b); }
inline Value where(Value condition, const Arg& a, const Arg& b) {
  return condition.context().op("Where", {condition, a, b});
}

}  // namespace opweave
