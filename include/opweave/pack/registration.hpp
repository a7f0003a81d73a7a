// How a pack tells the host what it has.
#pragma once

#include <charconv>
#include <exception>
#include <opweave/pack/context.hpp>
#include <type_traits>

namespace opweave {

/// The first opset at which an entry holds.
struct Since {
  int opset;
};
constexpr Since since(int opset) { return {opset}; }

/// What a blacklist entry is about.
struct Blacklisted {
  opw_entry_kind kind;
  const char* name;
};
constexpr Blacklisted source_op(const char* name) { return {OPW_ENTRY_BLACKLIST_SOURCE, name}; }
constexpr Blacklisted onnx_op(const char* name) { return {OPW_ENTRY_BLACKLIST_ONNX, name}; }

/// A callback's only parameter after the context, when it wants all arguments as they come.
struct AllArguments {
  Args items;
};

namespace detail {

/// A callback with its types erased, as the host holds it.
struct Closure {
  const opw_api* api;
  Arg (*invoke)(const void* function, Context& cx, const Args& args);
  std::shared_ptr<const void> function;

  static opw_status run(void* data, opw_context* handle, const opw_value* raw, std::size_t count, opw_value* result) {
    const Closure& self = *static_cast<const Closure*>(data);
    const auto give_up = [&](opw_status status, const char* reason) {
      self.api->say(handle, OPW_SAY_REASON, reason);
      return status;
    };
    try {
      Context cx(*self.api, handle);
      Args args;
      for (std::size_t i = 0; i < count; ++i) args.emplace_back(&cx, raw[i]);
      return self.api->keep(handle, self.invoke(self.function.get(), cx, args).raw(), result);
    } catch (const Declined& declined) {
      return give_up(OPW_DECLINED, declined.reason.c_str());
    } catch (const Failed& failed) {
      return give_up(OPW_FAILED, failed.reason.c_str());
    } catch (const std::exception& error) {
      return give_up(OPW_FAILED, error.what());
    } catch (...) {
      return give_up(OPW_FAILED, "it threw something that is not a std::exception");
    }
  }
  static void release(void* data) { delete static_cast<Closure*>(data); }
};

template <class T>
T parameter(const Args& args, std::size_t index) {
  if constexpr (std::same_as<T, AllArguments>) {
    return {args};
  } else {
    return (index < args.size() ? args[index] : Arg()).as<T>();
  }
}

template <class F>
struct Signature : Signature<decltype(&F::operator())> {};

template <class R, class... P>
struct Signature<R (*)(Context&, P...)> {
  using Pointer = R (*)(Context&, P...);
  static constexpr int arity = (std::same_as<std::decay_t<P>, AllArguments> || ...) ? -1 : int{sizeof...(P)};

  template <class F, std::size_t... I>
  static Arg apply(const F& function, Context& cx, [[maybe_unused]] const Args& args, std::index_sequence<I...>) {
    if constexpr (std::is_void_v<R>) {
      function(cx, parameter<std::decay_t<P>>(args, I)...);
      return {};
    } else {
      return Arg(function(cx, parameter<std::decay_t<P>>(args, I)...));
    }
  }
  template <class F>
  static Arg invoke(const void* function, Context& cx, const Args& args) {
    return apply(*static_cast<const F*>(function), cx, args, std::index_sequence_for<P...>{});
  }
};

template <class C, class R, class... P>
struct Signature<R (C::*)(Context&, P...) const> : Signature<R (*)(Context&, P...)> {};

}  // namespace detail

/// A function or lambda `(Context&, parameters...)`, with typed parameters in the schema's order.
///
/// A parameter is a Value, Complex, SymInt, int64_t, double, bool, DType, std::string_view or Arg (Scalar), or an
/// optional or a vector of those. An argument that does not fit declines the rule. Parameters at the end may be left
/// out: the rule then runs only if they have their defaults, or are a device, a layout or a memory format.
/// The result is any of those types, or a tuple or pair of them for several results.
class Callback {
 public:
  template <class F>
  Callback(F function, const char* file = __builtin_FILE(), int line = __builtin_LINE())
      : arity_(detail::Signature<F>::arity), file_(file), line_(line) {
    using Signature = detail::Signature<F>;
    using Stored =
        std::conditional_t<std::is_convertible_v<F, typename Signature::Pointer>, typename Signature::Pointer, F>;
    hold(&Signature::template invoke<Stored>, new Stored(std::move(function)), &destroy<Stored>);
  }

 private:
  friend class Pack;
  friend class WholeGraph;
  template <class Stored>
  static void destroy(const void* function) {
    delete static_cast<const Stored*>(function);
  }
  void hold(decltype(detail::Closure::invoke) invoke, const void* function, void (*deleter)(const void*)) {
    closure_ = {nullptr, invoke, std::shared_ptr<const void>(function, deleter)};
  }

  detail::Closure closure_{};
  int arity_;
  const char* file_;
  int line_;
};

class Operator;
class Domain;

class Pack {
 public:
  Pack(const opw_api& api, opw_pack* handle) : api_(api), handle_(handle) {}

  /// Declares a source operator by its schema in PyTorch's syntax, defaults included.
  Operator op(const std::string& schema);
  /// Adds a rule to an operator that this or another pack declares.
  void rule(const std::string& op, Since from, const Callback& rule) { add(OPW_ENTRY_RULE, op, {}, from.opset, rule); }
  /// Replaces an ONNX operator where the target lacks or denies it, or one of its dtypes or attributes.
  /// It gets the node's inputs, and reads attributes from the context.
  void expansion(const std::string& op, Since from, const Callback& body) {
    add(OPW_ENTRY_EXPANSION, op, {}, from.opset, body);
  }
  /// Offers each node of an ONNX operator in the optimized graph to `body`, which gets the node's inputs, and returns
  /// what replaces its outputs or declines. See Context::producer and Context::uses, and for "*" rewrite.hpp.
  void rewrite(const std::string& op, Since from, const Callback& body) {
    add(OPW_ENTRY_REWRITE, op, {}, from.opset, body);
  }
  void blacklist(Blacklisted what, Since from, const std::string& reason) {
    add(what.kind, what.name, reason, from.opset);
  }
  /// These ONNX operators are new or changed at this opset, and older rules stay right.
  void harmless(Since from, std::initializer_list<const char*> ops) {
    for (const char* op : ops) add(OPW_ENTRY_HARMLESS, op, {}, from.opset);
  }
  /// Makes this an opset pack.
  void covers(int first, int last) { add(OPW_ENTRY_COVERS, {}, {}, first, last); }
  /// A model of this opset or a higher one needs at least this IR version.
  void ir_version(Since from, int version) { add(OPW_ENTRY_IR_VERSION, {}, {}, from.opset, version); }

  /// With "ai.onnx" and an opset, it declares those of ONNX's own operators that opweave does not know yet.
  Domain domain(const std::string& name, int version);
  /// See OPW_ENTRY_PATTERN.
  void pattern(const std::string& root, const Callback& match) { add(OPW_ENTRY_PATTERN, root, {}, 0, match); }
  void profile(const std::string& name, const std::string& yaml) { add(OPW_ENTRY_PROFILE, name, yaml, 0); }

  /// Shown by `opweave packs` and in a model's metadata.
  void version(const std::string& text) { add(OPW_ENTRY_VERSION, {}, text, 0); }

  /// An option that users set as PACK.NAME, and that Context::option reads. It has the type of its default: a bool, an
  /// integer, a float or a string.
  void option(const std::string& name, const Arg& fallback) {
    const opw_value& raw = fallback.raw();
    std::array<char, 32> number{};
    std::string text = raw.kind == OPW_STRING ? std::string(raw.as.text, raw.count) : std::to_string(raw.as.i);
    if (raw.kind == OPW_BOOL) text = raw.as.i != 0 ? "true" : "false";
    if (raw.kind == OPW_FLOAT) text.assign(number.data(), std::to_chars(number.begin(), number.end(), raw.as.f).ptr);
    add(OPW_ENTRY_OPTION, name, text, 0, raw.kind);
  }

  /// Any entry of abi.h.
  void add(opw_entry_kind kind, const std::string& name, const std::string& text, int from, int number = 0) {
    add({sizeof(opw_entry), kind, name.c_str(), text.c_str(), from, number, nullptr, nullptr, nullptr, nullptr, 0});
  }
  void add(opw_entry_kind kind, const std::string& name, const std::string& text, int from, const Callback& callback) {
    auto* closure = new detail::Closure(callback.closure_);  // the host releases it, even if it refuses the entry
    closure->api = &api_;
    add({sizeof(opw_entry), kind, name.c_str(), text.c_str(), from, callback.arity_, &detail::Closure::run, closure,
         &detail::Closure::release, callback.file_, callback.line_});
  }

 private:
  void add(const opw_entry& entry) {
    if (api_.add(handle_, &entry) != OPW_OK) fail(std::string("the host refused the entry for ") + entry.name);
  }

  const opw_api& api_;
  opw_pack* handle_;
};

/// A source operator that is being declared. abi.h describes each trait's callback.
class Operator {
 public:
  Operator(Pack& pack, std::string name) : pack_(pack), name_(std::move(name)) {}

  Operator& rule(Since from, const Callback& rule) { return add(OPW_ENTRY_RULE, rule, from.opset); }

  /// The parameters named in `parameters` ("self other") reach a rule as tensors of PyTorch's result type.
  Operator& promotes(const std::string& parameters, opw_promotion how = OPW_PROMOTE_COMMON) {
    pack_.add(OPW_ENTRY_PROMOTION, name_, parameters, 0, how);
    return *this;
  }
  Operator& promotes_to_float(const std::string& parameters) { return promotes(parameters, OPW_PROMOTE_FLOATING); }
  /// For formulas that 16-bit floats would round or overflow on the way.
  Operator& computes_in_float32() {
    pack_.add(OPW_ENTRY_COMPUTES_IN_FLOAT32, name_, {}, 0);
    return *this;
  }
  Operator& infer(const Callback& types) { return add(OPW_ENTRY_INFER, types); }
  Operator& aliases_if(const Callback& test) { return add(OPW_ENTRY_ALIASES, test); }
  /// Optional: a view without one is put back element by element.
  Operator& inverse(const std::string& op) {
    pack_.add(OPW_ENTRY_INVERSE, name_, op, 0);
    return *this;
  }
  Operator& twin(const Callback& functional_form) { return add(OPW_ENTRY_TWIN, functional_form); }
  Operator& inlines(const Callback& application) { return add(OPW_ENTRY_INLINE, application); }

 private:
  Operator& add(opw_entry_kind kind, const Callback& callback, int from = 0) {
    pack_.add(kind, name_, {}, from, callback);
    return *this;
  }

  Pack& pack_;
  std::string name_;
};

/// An ONNX domain that is being declared.
class Domain {
 public:
  Domain(Pack& pack, std::string name, int version = 0) : pack_(pack), name_(std::move(name)), version_(version) {}

  /// `signature`: "FastGelu(T X, T? bias, *, float alpha=1) -> T where T: f16 f32".
  /// `infer` gets the inputs and returns, for each output, a tensor of the same type or Context::make_type.
  Domain& op(const std::string& signature, const Callback& infer) {
    pack_.add(OPW_ENTRY_TARGET_OPERATOR, name_, signature, version_, infer);
    return *this;
  }

 private:
  Pack& pack_;
  std::string name_;
  int version_;
};

/// Inference for an operator whose one output has the type of one of its inputs.
inline Callback shaped_like(std::size_t input) {
  return [input](Context&, const AllArguments& inputs) { return inputs.items.at(input); };
}

inline Operator Pack::op(const std::string& schema) {
  std::string name = schema.substr(0, schema.find('('));
  add(OPW_ENTRY_OPERATOR, name, schema, 0);
  return {*this, std::move(name)};
}

inline Domain Pack::domain(const std::string& name, int version) {
  add(OPW_ENTRY_DOMAIN, name, {}, version);
  return {*this, name, version};
}

namespace detail {

template <void (*Describe)(Pack&)>
const char* describe(const opw_api* api, opw_pack* handle) {
  thread_local char problem[256];  // NOLINT(modernize-avoid-c-arrays): no destructor may keep the library loaded
  std::string reason;
  try {
    Pack pack(*api, handle);
    Describe(pack);
    return nullptr;
  } catch (const Failed& failed) {
    reason = failed.reason;
  } catch (const std::exception& error) {
    reason = error.what();
  } catch (...) {
    reason = "it threw something that is not a std::exception";
  }
  problem[reason.copy(problem, sizeof(problem) - 1)] = '\0';
  return problem;
}

}  // namespace detail
}  // namespace opweave

/// Defines the plugin's one exported symbol. Follow it with the body that fills `pack`.
// NOLINTBEGIN(bugprone-macro-parentheses): `pack` is a parameter's name
#define OPWEAVE_PACK(pack, name)                                                    \
  static void opweave_describe(::opweave::Pack& pack);                              \
  extern "C" OPW_EXPORT const opw_plugin* opw_pack_entry(void) {                    \
    static const opw_plugin plugin{sizeof(opw_plugin), OPW_ABI_VERSION, name,       \
                                   &::opweave::detail::describe<opweave_describe>}; \
    return &plugin;                                                                 \
  }                                                                                 \
  static void opweave_describe(::opweave::Pack& pack)
// NOLINTEND(bugprone-macro-parentheses)
