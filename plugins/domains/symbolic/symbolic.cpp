// The ONNX nodes that a user's Python function asked for in place of one call. _capture/nodes.py is the other end.
#include <charconv>
#include <opweave/weave.hpp>

namespace opweave::symbolic {
namespace {

constexpr int lowest_opset = 9;
constexpr int highest_opset = 26;

/// The nodes are a series of words, in which each list has its length in front.
class Words {
 public:
  explicit Words(const Arg& list) : words_(list.as<std::vector<std::string>>()) {}

  const std::string& text() {
    if (next_ == words_.size()) decline("the description of the nodes is cut off");
    return words_[next_++];
  }
  std::int64_t integer() { return parsed<std::int64_t>(text()); }
  double real() { return parsed<double>(text()); }

  template <class Read>
  Args list(const Read& read) {
    Args items;
    for (std::int64_t left = integer(); left > 0; --left) items.emplace_back(read());
    return items;
  }

  /// Its dtype, its shape, and its bytes in hexadecimal.
  Value tensor(Context& cx) {
    const auto dtype = static_cast<DType>(integer());
    const auto shape = Arg(list([&] { return integer(); })).as<Ints>();
    const std::string_view digits = text();
    double length = bytes_of(dtype);
    for (const std::int64_t size : shape) length *= static_cast<double>(size);
    if (bytes_of(dtype) == 0 || 2 * length != static_cast<double>(digits.size())) decline("a tensor is malformed");
    std::vector<std::uint8_t> bytes;
    for (std::size_t i = 0; i < digits.size(); i += 2) bytes.push_back(parsed<std::uint8_t>(digits.substr(i, 2), 16));
    return cx.constant(dtype, shape, bytes.data());
  }

 private:
  template <class T, class... Base>
  static T parsed(std::string_view word, Base... base) {
    T number{};
    const auto [end, error] = std::from_chars(word.begin(), word.end(), number, base...);
    if (error != std::errc() || end != word.end()) decline("'" + std::string(word) + "' is no number");
    return number;
  }

  std::vector<std::string> words_;
  std::size_t next_ = 0;
};

/// Its kind is i, f, s or t, with a further s for a list.
Arg attribute(Context& cx, Words& words) {
  const std::string& kind = words.text();
  const auto item = [&]() -> Arg {
    if (kind.starts_with('i')) return words.integer();
    if (kind.starts_with('f')) return words.real();
    if (kind.starts_with('t')) return words.tensor(cx);
    return words.text();
  };
  return kind.size() == 1 ? item() : Arg(words.list(item));
}

/// What a node of another domain gives: one of the call's results, or else a stated dtype and rank.
Arg result_type(Context& cx, Words& words, const Args& recorded) {
  const auto result = static_cast<std::size_t>(words.integer());
  Type type{OPW_TENSOR, static_cast<DType>(words.integer())};
  const std::int64_t rank = words.integer();
  if (rank > 64) decline("a result has too many dimensions");
  if (rank >= 0) type.shape = Args(static_cast<std::size_t>(rank));
  const bool is_recorded = result < recorded.size() && !recorded[result].is_none();
  return is_recorded ? recorded[result] : cx.make_type(type);
}

Args emit_node(Context& cx, Words& words, const Args& inputs, const Args& recorded) {
  const std::string& op = words.text();
  const std::int64_t version = words.integer();
  if (op == "Constant") return {words.tensor(cx)};
  Attributes attributes;
  for (std::int64_t left = words.integer(); left > 0; --left) {
    const std::string& name = words.text();
    attributes.push_back({name, attribute(cx, words)});
  }
  if (op.find("::") == std::string::npos) {
    return cx.call<Args>("weave::standard_node", {op, version, inputs, Context::dict(attributes), words.integer()});
  }
  const Args types = words.list([&] { return result_type(cx, words, recorded); });
  return cx
      .ask(cx.api().emit_opaque, op.c_str(), static_cast<std::int32_t>(version), Arg(inputs).raw(),
           Context::dict(attributes).raw(), Arg(types).raw())
      .as<Args>();
}

/// Values are numbered: first the inputs, then each node's results. -1 is none.
Arg emit_nodes(Context& cx, const Arg& inputs, const Arg& description) {
  Words words(description);
  Args values = inputs.as<Args>();
  const auto value = [&] {
    const std::int64_t index = words.integer();
    if (index >= std::ssize(values)) decline("a node reads a value that nothing defines");
    return index < 0 ? Arg() : values[static_cast<std::size_t>(index)];
  };
  const Arg results = cx.about(OPW_ABOUT_RESULTS);
  const Args recorded = results.is_none() || results[0].is_none() ? Args() : results[0].as<Args>();
  try {
    for (std::int64_t left = words.integer(); left > 0; --left) {
      const Args operands = words.list(value);
      for (const Arg& result : emit_node(cx, words, operands, recorded)) values.push_back(result);
    }
  } catch (const Failed& invalid) {  // the program's fault, not this pack's
    decline(invalid.reason);
  }
  const Args outputs = words.list(value);
  if (outputs.size() != recorded.size()) return outputs;
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    if (recorded[i].is_none()) continue;
    const Type wanted = recorded[i].type();
    const auto output = outputs[i].as<Value>();
    if (output.dtype() != wanted.dtype ||
        (output.has_rank() && wanted.shape && output.rank() != std::ssize(*wanted.shape)))
      decline("the nodes give another dtype or rank than the call that they stand for");
  }
  return outputs;
}

/// There is one rule for each opset, which takes the nodes that are written for it. So the blacklist stops a node whose
/// operator has since changed its meaning.
Callback standard_node(int opset) {
  return [opset](Context& cx, const std::string& op, std::int64_t version, const Arg& inputs, const Arg& dict,
                 std::size_t results) {
    if (std::max<std::int64_t>(version, lowest_opset) != opset)
      decline(op + " is written for opset " + std::to_string(version));
    Attributes attributes;
    for (std::size_t i = 0; i + 1 < dict.size(); i += 2)
      attributes.push_back({dict[i].as<std::string_view>(), dict[i + 1]});
    try {
      return Arg(cx.ops(op.c_str(), results, inputs.as<Args>(), attributes));
    } catch (const Failed& invalid) {
      decline(invalid.reason);
    }
  };
}

void add_to(Pack& pack) {
  pack.op("weave::onnx_nodes(Tensor[] inputs, str[] description) -> Tensor[]").rule(since(9), emit_nodes);
  Operator node = pack.op("weave::standard_node(str op, int version, Any inputs, Any attributes, int results) -> Any");
  for (int opset = lowest_opset; opset <= highest_opset; ++opset) node.rule(since(opset), standard_node(opset));
}

}  // namespace
}  // namespace opweave::symbolic

OPWEAVE_PACK(pack, "symbolic") { opweave::symbolic::add_to(pack); }
