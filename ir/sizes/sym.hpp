// Symbolic integers: polynomials over symbols and opaque operations, kept in one canonical form.
#pragma once

#include <cstdint>
#include <deque>
#include <limits>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace opweave::impl {

struct Expr;
class Symbols;

inline constexpr std::int64_t unbounded = std::numeric_limits<std::int64_t>::max();

/// A number or an expression. Two are == when they are proven equal. Arithmetic that overflows throws Decline.
/// It knows only what is proven. What a capture assumed of a size is an Assumption, which it never sees.
class Sym {
 public:
  Sym(std::int64_t value = 0) : value_(value) {}
  explicit Sym(const Expr* expr) : expr_(expr) {}

  [[nodiscard]] bool known() const { return expr_ == nullptr; }
  /// Only if known.
  [[nodiscard]] std::int64_t value() const { return value_; }
  [[nodiscard]] const Expr* expr() const { return expr_; }
  /// Proven bounds, or -unbounded and unbounded.
  [[nodiscard]] std::int64_t lowest() const;
  [[nodiscard]] std::int64_t highest() const;
  /// As Python would write it: "2*batch + 1".
  [[nodiscard]] std::string text() const;

  friend bool operator==(const Sym&, const Sym&) = default;

 private:
  const Expr* expr_ = nullptr;
  std::int64_t value_ = 0;
};

using Dims = std::vector<Sym>;

Sym operator+(Sym a, Sym b);
Sym operator-(Sym a, Sym b);
Sym operator*(Sym a, Sym b);
/// These two round as Python does. A division that leaves no rest cancels: floor_div(6*a*b, 2*a) is 3*b.
Sym floor_div(Sym a, Sym b);
Sym mod(Sym a, Sym b);
Sym min(Sym a, Sym b);
Sym max(Sym a, Sym b);
/// `b` where `a` is 1, else `a`. It has a meaning only where the two broadcast.
Sym broadcast(Sym a, Sym b);
Sym product(const Dims& dims);
/// The numbers, if all are known.
std::optional<std::vector<std::int64_t>> static_sizes(const Dims& dims);

/// A factor that is no sum or product.
struct Atom {
  enum class Kind : std::uint8_t { symbol, floor_div, mod, min, max, broadcast };
  Kind kind = Kind::symbol;
  Sym a;
  Sym b;
  std::string name;  ///< of a symbol; empty for a size that only inference knows of
  std::int64_t lowest = -unbounded;
  std::int64_t highest = unbounded;
  bool not_inferred = false;  ///< of a symbol from Symbols::unknown
};

/// A sum of terms: each a sorted list of atoms, by index, with its coefficient. The empty list is the constant.
using Terms = std::map<std::vector<std::uint32_t>, std::int64_t>;

struct Expr {
  Symbols* pool;
  std::uint32_t id;
  Terms terms;
  std::int64_t lowest;
  std::int64_t highest;
  std::int64_t length;  ///< how many symbols and operations it has when it is written out
};

/// Owns the expressions of one export.
class Symbols {
 public:
  Symbols() = default;
  Symbols(const Symbols&) = delete;
  Symbols& operator=(const Symbols&) = delete;
  ~Symbols() = default;

  /// A new symbol, equal to no other.
  Sym symbol(std::string name, std::int64_t lowest = 0, std::int64_t highest = unbounded);
  /// A new size that inference could not find. One that depends on the data is a symbol without a name.
  Sym unknown();
  /// `size` or, if its formula has grown long, a symbol with its bounds, which the caller must give to a tensor.
  Sym shortened(Sym size);

  [[nodiscard]] const Atom& atom(std::uint32_t index) const { return atoms_[index]; }
  /// The expression with this id, or null.
  [[nodiscard]] const Expr* find(std::int64_t id) const;
  Sym of_atom(std::uint32_t index) { return intern({{{index}, 1}}); }
  Sym intern(Terms terms);
  Sym operation(Atom atom);

 private:
  std::deque<Atom> atoms_;
  std::deque<Expr> exprs_;
  std::map<Terms, const Expr*> by_terms_;
  std::map<std::vector<std::int64_t>, std::uint32_t> operations_;
  std::map<const Expr*, Sym> shortened_;
};

/// The atom that `size` is, with no factor or offset, or null.
const Atom* as_atom(Sym size);
bool is_symbol(Sym size);
/// Applies one of the operations.
Sym apply(Atom::Kind kind, Sym a, Sym b);
/// The distinct symbols in `size`.
std::vector<Sym> symbols_in(Sym size);

/// Values for symbols, or for whole expressions, by the expression's id.
using Bindings = std::map<std::uint32_t, Sym>;
/// `size` with every symbol replaced; none if `bindings` lacks one.
std::optional<Sym> substitute(Sym size, const Bindings& bindings);
/// The same, but a symbol that `bindings` lacks stays.
Sym replace(Sym size, const Bindings& bindings);
/// Binds `expression` to `size`. If it is a multiple of one unbound symbol plus something bound, as 2*n + 1 is, that
/// symbol is bound too.
void solve(Sym expression, Sym size, Bindings& bindings);
/// Applies an operation to numbers. None where it has no value, as for a division by zero.
std::optional<std::int64_t> value_of(Atom::Kind kind, std::int64_t a, std::int64_t b);

}  // namespace opweave::impl
