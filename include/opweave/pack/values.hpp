// What rules compute with. None of these may outlive the callback that got it.
#pragma once

#include <opweave/abi.h>

#include <concepts>
#include <cstdint>
#include <limits>
#include <memory>
#include <optional>
#include <opweave/dtype.hpp>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

namespace opweave {

class Context;
class Arg;
class SymInt;
class Value;

using Ints = std::vector<std::int64_t>;
using Floats = std::vector<double>;
using Sizes = std::vector<SymInt>;
using Values = std::vector<Value>;
using Args = std::vector<Arg>;

/// The leaves of the control flow between a callback and its wrapper. They never cross into the host.
struct Declined {
  std::string reason;
};
struct Failed {
  std::string reason;
};

/// Gives up on these arguments, so that the next rule runs. The user reads the reason if none is left.
[[noreturn]] inline void decline(std::string reason) { throw Declined{std::move(reason)}; }

/// Stops the export.
[[noreturn]] inline void fail(std::string reason) { throw Failed{std::move(reason)}; }

namespace detail {
constexpr opw_value raw(opw_kind kind, std::int64_t i = 0) { return {kind, 0, {i}}; }
}  // namespace detail

/// An integer that may be known only at run time. Arithmetic is symbolic, rounds as Python's, and emits nothing.
class SymInt {
 public:
  SymInt() = default;
  template <std::integral T>
  SymInt(T value) : raw_(detail::raw(OPW_INT, static_cast<std::int64_t>(value))) {}
  SymInt(Context* cx, opw_value raw) : cx_(cx), raw_(raw) {}

  [[nodiscard]] bool known() const { return raw_.kind == OPW_INT; }
  [[nodiscard]] bool is(std::int64_t value) const { return known() && raw_.as.i == value; }
  /// The number. Declines if it is not known.
  std::int64_t operator*() const {
    if (!known()) decline("needs a size that is known at export");
    return raw_.as.i;
  }
  /// Proven equal. Sizes that are not proven equal may still be equal at run time.
  [[nodiscard]] bool same_as(SymInt other) const {
    return raw_.kind == other.raw_.kind && raw_.as.i == other.raw_.as.i;
  }
  /// Proven bounds, with the limits of int64 for none.
  [[nodiscard]] std::int64_t lowest() const { return bound(0); }
  [[nodiscard]] std::int64_t highest() const { return bound(1); }

  friend SymInt operator+(SymInt a, SymInt b) { return apply(OPW_SIZE_ADD, a, b); }
  friend SymInt operator*(SymInt a, SymInt b) { return apply(OPW_SIZE_MUL, a, b); }
  friend SymInt operator/(SymInt a, SymInt b) { return apply(OPW_SIZE_FLOOR_DIV, a, b); }
  friend SymInt operator%(SymInt a, SymInt b) { return apply(OPW_SIZE_MOD, a, b); }
  friend SymInt operator-(SymInt a) { return a * -1; }
  friend SymInt operator-(SymInt a, SymInt b) { return a + -b; }
  friend SymInt min(SymInt a, SymInt b) { return apply(OPW_SIZE_MIN, a, b); }
  friend SymInt max(SymInt a, SymInt b) { return apply(OPW_SIZE_MAX, a, b); }
  friend SymInt broadcast(SymInt a, SymInt b) { return apply(OPW_SIZE_BROADCAST, a, b); }
  friend SymInt ceil_div(SymInt a, SymInt b) { return b.lowest() >= 0 ? (a + (b - 1)) / b : -(-a / b); }

 private:
  friend class Arg;
  static SymInt apply(opw_size_op op, SymInt a, SymInt b);
  [[nodiscard]] std::int64_t bound(std::size_t which) const;

  Context* cx_ = nullptr;
  opw_value raw_ = detail::raw(OPW_INT);
};

inline SymInt product(const Sizes& sizes) {
  SymInt result = 1;
  for (const SymInt& size : sizes) result = result * size;
  return result;
}

inline Sizes sizes_of(const Ints& ints) { return {ints.begin(), ints.end()}; }

/// A tensor of the ONNX graph. A default one stands for an input that is left out.
class Value {
 public:
  Value() = default;
  Value(Context* cx, opw_value raw) : cx_(cx), raw_(raw) {}

  explicit operator bool() const { return raw_.kind != OPW_NONE; }
  [[nodiscard]] Context& context() const { return *cx_; }
  [[nodiscard]] bool same_as(Value other) const { return raw_.kind == other.raw_.kind && raw_.as.i == other.raw_.as.i; }

  [[nodiscard]] DType dtype() const;
  [[nodiscard]] bool has_rank() const;
  /// These decline if the rank is unknown.
  [[nodiscard]] std::int64_t rank() const;
  [[nodiscard]] Sizes shape() const;
  [[nodiscard]] SymInt numel() const { return product(shape()); }
  /// `dim` counted from the front. As in PyTorch, rank 0 accepts 0 and -1, and has size 1 there.
  [[nodiscard]] std::int64_t axis(std::int64_t dim) const;
  [[nodiscard]] SymInt size(std::int64_t dim) const;

  /// The elements in row-major order, if the tensor is small and known at export. Integers may be symbolic.
  [[nodiscard]] std::optional<Args> elements() const;
  /// The only element, if there is one and it is known at export.
  [[nodiscard]] std::optional<double> number() const;

 private:
  friend class Arg;
  Context* cx_ = nullptr;
  opw_value raw_{};
};

/// A complex tensor. A rule gets one only through a parameter of this type: a Value parameter declines it.
struct Complex {
  Value pairs;  ///< real, with a last axis of size 2
};

/// What is known of a value's type. A size that is not known at all is none.
struct Type {
  opw_kind kind = OPW_TENSOR;
  DType dtype = undefined;
  std::optional<Args> shape;
  std::optional<Args> strides;
  std::optional<SymInt> offset;
  std::optional<SymInt> value;
};

/// Any argument, attribute or result.
class Arg {
 public:
  Arg() = default;
  Arg(Context* cx, opw_value raw) : cx_(cx), raw_(raw) {}
  Arg(std::nullopt_t) {}
  template <std::integral T>
  Arg(T value) : raw_(detail::raw(std::same_as<T, bool> ? OPW_BOOL : OPW_INT, static_cast<std::int64_t>(value))) {}
  Arg(double value) : raw_(detail::raw(OPW_FLOAT)) { raw_.as.f = value; }
  Arg(DType dtype) : raw_(detail::raw(OPW_DTYPE, static_cast<std::int64_t>(dtype))) {}
  Arg(SymInt size) : cx_(size.cx_), raw_(size.raw_) {}
  Arg(Value value) : cx_(value.cx_), raw_(value.raw_) {}
  Arg(Complex value) : Arg(value.pairs) { raw_.kind = OPW_COMPLEX_TENSOR; }
  Arg(const char* text) : Arg(std::string_view(text)) {}
  Arg(const std::string& text) : Arg(std::string_view(text)) {}
  Arg(std::string_view text);
  template <class T>
  Arg(const std::optional<T>& value) : Arg(value ? Arg(*value) : Arg()) {}
  template <class T>
  Arg(const std::vector<T>& items) : Arg(container(OPW_LIST, Args(items.begin(), items.end()))) {}
  template <class... T>
  Arg(const std::tuple<T...>& items)
      : Arg(std::apply([](const T&... item) { return tuple(Args{Arg(item)...}); }, items)) {}
  template <class A, class B>
  Arg(const std::pair<A, B>& items) : Arg(tuple(Args{Arg(items.first), Arg(items.second)})) {}

  /// Several results.
  static Arg tuple(Args items) { return container(OPW_TUPLE, std::move(items)); }
  static Arg container(opw_kind kind, Args items);

  [[nodiscard]] opw_kind kind() const { return raw_.kind; }
  [[nodiscard]] const opw_value& raw() const { return raw_; }
  [[nodiscard]] bool is_none() const { return kind() == OPW_NONE; }
  /// A bool, an integer or a float, known at export.
  [[nodiscard]] bool is_literal() const { return kind() == OPW_BOOL || kind() == OPW_INT || kind() == OPW_FLOAT; }
  /// A literal that equals `number`.
  [[nodiscard]] bool is(double number) const {
    return is_literal() && (kind() == OPW_FLOAT ? raw_.as.f : static_cast<double>(raw_.as.i)) == number;
  }
  [[nodiscard]] bool is_container() const { return kind() == OPW_LIST || kind() == OPW_TUPLE || kind() == OPW_DICT; }
  [[nodiscard]] bool same_as(const Arg& other) const;

  /// A container's items, or a complex number's parts. These decline anything else.
  [[nodiscard]] std::size_t size() const;
  Arg operator[](std::size_t index) const;
  /// A dict's value, or none.
  [[nodiscard]] Arg find(std::string_view key) const;

  /// As any type that a rule's parameter may have. Declines if it is something else, or is not known at export.
  template <class T>
  [[nodiscard]] T as() const;
  template <class T>
  [[nodiscard]] T value_or(T fallback) const {
    return is_none() ? fallback : as<T>();
  }

  /// Of a tensor, a number, a sequence or a source value.
  [[nodiscard]] Type type() const;

 private:
  friend class Context;
  struct Storage;
  template <class T>
  friend struct Converter;

  Context* cx_ = nullptr;
  opw_value raw_{};
  std::shared_ptr<const Storage> storage_;
};

/// A `Scalar` parameter: a literal, or a number computed at run time. Either can be an operand of Context::op.
using Scalar = Arg;

struct Arg::Storage {
  std::string text;
  Args items;
  std::vector<opw_value> raw_items;
};

inline Arg::Arg(std::string_view text) {
  auto storage = std::make_shared<Storage>();
  storage->text = text;
  raw_ = {OPW_STRING, static_cast<std::uint32_t>(text.size()), {}};
  raw_.as.text = storage->text.c_str();
  storage_ = std::move(storage);
}

inline Arg Arg::container(opw_kind kind, Args items) {
  auto storage = std::make_shared<Storage>();
  Arg result;
  for (const Arg& item : items) {
    storage->raw_items.push_back(item.raw_);
    if (item.cx_ != nullptr) result.cx_ = item.cx_;
  }
  result.raw_ = {kind, static_cast<std::uint32_t>(items.size()), {}};
  result.raw_.as.items = storage->raw_items.data();
  storage->items = std::move(items);
  result.storage_ = std::move(storage);
  return result;
}

inline std::size_t Arg::size() const {
  if (!is_container() && kind() != OPW_COMPLEX) decline("needs a list whose length is known at export");
  return raw_.count;
}

inline Arg Arg::operator[](std::size_t index) const {
  if (index >= size()) decline("needs a longer list");
  return storage_ ? storage_->items[index] : Arg(cx_, raw_.as.items[index]);
}

inline bool Arg::same_as(const Arg& other) const {
  if (kind() != other.kind() || raw_.count != other.raw_.count) return false;
  if (kind() == OPW_FLOAT) return raw_.as.f == other.raw_.as.f;
  if (kind() == OPW_STRING) {
    return std::string_view(raw_.as.text, raw_.count) == std::string_view(other.raw_.as.text, raw_.count);
  }
  if (!is_container() && kind() != OPW_COMPLEX) return is_none() || raw_.as.i == other.raw_.as.i;
  for (std::size_t i = 0; i < size(); ++i) {
    if (!(*this)[i].same_as(other[i])) return false;
  }
  return true;
}

inline Arg Arg::find(std::string_view key) const {
  if (kind() != OPW_DICT) return {};
  for (std::size_t i = 0; i + 1 < size(); i += 2) {
    const opw_value& name = raw_.as.items[i];
    if (name.kind == OPW_STRING && std::string_view(name.as.text, name.count) == key) return (*this)[i + 1];
  }
  return {};
}

/// An attribute of an ONNX node, or a keyword argument. One whose value is none is left out.
struct Named {
  std::string_view name;
  Arg value;
};
using Attributes = std::vector<Named>;

}  // namespace opweave
