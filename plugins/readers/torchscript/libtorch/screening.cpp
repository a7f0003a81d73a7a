// libtorch runs a file's code in two places as it loads: it evaluates default arguments and constants when it compiles
// a source, and it calls __setstate__ when it unpickles an object.
#include "screening.hpp"

#include <ATen/EmptyTensor.h>
#include <caffe2/serialize/inline_container.h>
#include <torch/csrc/jit/api/function_impl.h>
#include <torch/csrc/jit/operator_upgraders/upgraders_entry.h>
#include <torch/csrc/jit/serialization/import_source.h>
#include <torch/csrc/jit/serialization/storage_context.h>
#include <torch/csrc/jit/serialization/unpickler.h>

#include <cstring>
#include <set>

#include "plugins/common/zip/limits.hpp"

namespace opweave::torchscript {
namespace {

namespace jit = torch::jit;
using common::in_quotes;

[[noreturn]] void refuse(const std::string& what) {
  fail("loading this TorchScript file would run code that it holds: " + what +
       "; if you trust its author, pass --trust-remote-code");
}

// Sources

/// "torch.device" for that expression, and nothing for one that is more than names and dots.
std::string dotted_name(const jit::Expr& expression) {
  if (expression.kind() == jit::TK_VAR) return jit::Var(expression).name().name();
  if (expression.kind() != '.') return {};
  const std::string owner = dotted_name(jit::Select(expression).value());
  return owner.empty() ? owner : owner + "." + jit::Select(expression).selector().name();
}

bool is_simple(const jit::Expr& expression) {
  constexpr std::array kinds{jit::TK_CONST, jit::TK_STRINGLITERAL, jit::TK_TRUE,
                             jit::TK_FALSE, jit::TK_NONE,          jit::TK_VAR};
  if (expression.kind() != jit::TK_UNARY_MINUS && expression.kind() != '+' && expression.kind() != '-')
    return std::ranges::count(kinds, expression.kind()) > 0;
  return std::ranges::all_of(expression.tree()->trees(),
                             [](const jit::TreeRef& part) { return is_simple(jit::Expr(part)); });
}

/// Whether it is a value as PyTorch writes one. Anything else could call a function, a property or an operator.
bool is_literal(const jit::TreeRef& tree) {
  const int kind = tree->kind();
  if (kind == jit::TK_LIST || kind == jit::TK_LIST_LITERAL || kind == jit::TK_TUPLE_LITERAL ||
      kind == jit::TK_DICT_LITERAL)
    return std::ranges::all_of(tree->trees(), is_literal);
  if (kind == '.') {
    const std::string name = dotted_name(jit::Expr(tree));
    return name.starts_with("__torch__.") || (name.starts_with("CONSTANTS.") && std::ranges::count(name, '.') == 1);
  }
  if (kind != jit::TK_APPLY) return is_simple(jit::Expr(tree));
  const jit::Apply call(tree);
  const std::string callee = dotted_name(call.callee());
  if (!call.attributes().empty()) return false;
  if (callee == "annotate") return call.inputs().size() == 2 && is_literal(call.inputs()[1].tree());
  return (callee == "float" || callee == "complex" || callee == "torch.device") &&
         std::ranges::all_of(call.inputs().tree()->trees(),
                             [](const jit::TreeRef& part) { return is_simple(jit::Expr(part)); });
}

void check_literal(const jit::Maybe<jit::Expr>& value, const std::string& member) {
  if (value.present() && !is_literal(value.get().tree()))
    refuse("a default value or a constant in " + in_quotes(member) + " is computed");
}

void check_definition(const jit::TreeRef& tree, const std::string& member) {
  if (tree->kind() == jit::TK_PARAM) check_literal(jit::Param(tree).defaultValue(), member);
  if (tree->kind() == jit::TK_CLASS_DEF) {
    const jit::ClassDef definition(tree);
    const bool is_tuple =
        definition.superclass().present() && dotted_name(definition.superclass().get()) == "NamedTuple";
    for (const jit::Stmt& statement : definition.body()) {
      // Without a type, what is assigned is a list of names, a type or a member of an enumeration.
      if (statement.kind() == jit::TK_ASSIGN && (is_tuple || jit::Assign(statement).type().present()))
        check_literal(jit::Assign(statement).rhs(), member);
    }
  }
  for (const jit::TreeRef& part : tree->trees()) check_definition(part, member);
}

void check_source(const std::shared_ptr<jit::Source>& source, const std::string& member) {
  jit::Parser parser(source);
  for (jit::Lexer& lexer = parser.lexer(); lexer.cur().kind != jit::TK_EOF;) {
    if (lexer.cur().kind == jit::TK_CLASS_DEF) {
      check_definition(parser.parseClass(), member);
    } else if (lexer.cur().kind == jit::TK_DEF) {
      check_definition(parser.parseFunction(false), member);
    } else {
      lexer.next();  // the version and the imports of an old file
    }
  }
}

// Objects

/// It moves or compares values, or converts a weight to the layout of a kernel.
bool only_unpacks(std::string_view op) {
  static const std::set<std::string_view> ops{"prim::Constant",
                                              "prim::GetAttr",
                                              "prim::SetAttr",
                                              "prim::TupleConstruct",
                                              "prim::TupleIndex",
                                              "prim::TupleUnpack",
                                              "prim::ListConstruct",
                                              "prim::ListUnpack",
                                              "prim::If",
                                              "prim::RaiseException",
                                              "prim::Uninitialized",
                                              "prim::unchecked_cast",
                                              "aten::__getitem__",
                                              "aten::__is__",
                                              "aten::__isnot__",
                                              "aten::__not__",
                                              "aten::eq",
                                              "aten::ne",
                                              "aten::len",
                                              "aten::format",
                                              "aten::to_mkldnn",
                                              "aten::mkldnn_reorder_conv2d_weight",
                                              "aten::mkldnn_reorder_conv3d_weight"};
  return ops.contains(op) || op.starts_with("quantized::make_quantized_cell_params") ||
         (op.starts_with("quantized::") && op.find("_prepack") != std::string_view::npos);
}

/// Follows a method and all that it calls.
class MethodCheck {
 public:
  explicit MethodCheck(std::string method) : method_(std::move(method)) {}

  void check(jit::Function* function) {
    if (function == nullptr || !function->isGraphFunction())
      refuse(method_ + " calls a method that cannot be examined");
    if (seen_.insert(function).second) check(*toGraphFunction(*function).graph()->block());
  }

 private:
  void check(jit::Block& block) {
    for (jit::Node* node : block.nodes()) {
      for (jit::Block* inner : node->blocks()) check(*inner);
      if (node->kind() == c10::prim::CallFunction) {
        check(node->input(0)->type()->expectRef<c10::FunctionType>().function());
      } else if (node->kind() == c10::prim::CallMethod) {
        const auto type = node->input(0)->type()->cast<c10::ClassType>();
        check(type ? type->findMethod(node->s(c10::attr::name)) : nullptr);
      } else if (!only_unpacks(node->kind().toQualString())) {
        refuse(method_ + " calls " + node->kind().toQualString());
      }
    }
  }

  std::string method_;
  std::set<const jit::Function*> seen_;
};

void check_class(const c10::ClassType& type) {
  jit::Function* restore = type.findMethod("__setstate__");
  if (restore == nullptr) return;
  const std::string name = type.annotation_str();
  const std::string method = "the method __setstate__ of " + in_quotes(name);
  if (restore->isGraphFunction()) return MethodCheck(method).check(restore);
  // A file cannot define a method in C++, so this name is libtorch's own.
  for (const char* family : {"quantized.", "rnn.", "sparse.", "mkldnn.", "xnnpack."}) {
    if (name.starts_with(std::string("__torch__.torch.classes.") + family)) return;
  }
  refuse(method + " does more than unpack weights");
}

/// Kernels that pack a weight read it without looking at its storage's size.
void check_extents(const c10::IValue& state) {
  state.visit([](const c10::IValue& part) {
    if (!part.isTensor() || !part.toTensor().defined() || part.toTensor().layout() != at::kStrided)
      return part.isObject();
    const at::Tensor& tensor = part.toTensor();
    const bool whole_bytes = tensor.scalar_type() != c10::kQUInt4x2 && tensor.scalar_type() != c10::kQUInt2x4;
    if (whole_bytes && at::detail::computeStorageNbytes(tensor.sizes(), tensor.strides(), tensor.itemsize(),
                                                        tensor.storage_offset()) > tensor.storage().nbytes())
      common::damaged("a weight reaches past the end of its data");
    return true;
  });
}

/// Unpickles the archive with blank weights, and with objects that are left empty.
class Screening {
 public:
  Screening(const std::shared_ptr<caffe2::serialize::ReadAdapterInterface>& bytes, bool trusted)
      : zip_(bytes),
        trusted_(trusted),
        importer_(
            unit_, &constants_, [this](const std::string& qualifier) { return source(qualifier); }, zip_.version()) {}

  void run() {
    jit::populate_upgraders_graph_map();
    constants_ = unpickle("constants").toTupleRef().elements().vec();
    unpickle("data");
  }

 private:
  std::string member(const std::string& name) {
    const auto [bytes, size] = zip_.getRecord(name);
    return {static_cast<const char*>(bytes.get()), size};
  }

  std::shared_ptr<jit::Source> source(std::string qualifier) {
    std::ranges::replace(qualifier, '.', '/');
    const std::string name = "code/" + qualifier + ".py";
    if (!zip_.hasRecord(name)) return nullptr;
    auto text = std::make_shared<jit::Source>(member(name), name, 1);
    if (!trusted_) check_source(text, name);
    return text;
  }

  c10::intrusive_ptr<c10::ivalue::Object> object(const at::StrongTypePtr& type, const c10::IValue& state) {
    const auto& of_class = type.type_->expectRef<c10::ClassType>();
    if (!trusted_) check_class(of_class);
    check_extents(state);
    return c10::ivalue::Object::create(type, of_class.numAttributes());
  }

  c10::IValue unpickle(const std::string& name) {
    const std::string pickle = member(name + ".pkl");
    std::size_t position = 0;
    const auto read = [&](char* out, std::size_t length) {
      const std::size_t count = pickle.copy(out, length, position);
      position += count;
      return count;
    };
    std::map<std::string, std::size_t> sizes;
    const auto blank = [&](const std::string& key) {
      const std::size_t size = sizes[key] = zip_.getRecordSize(name + "/" + key);
      void* zeros = std::calloc(size + 1, 1);  // NOLINT(cppcoreguidelines-no-malloc): its pages are never touched
      if (zeros == nullptr) throw std::bad_alloc();
      return at::DataPtr(zeros, zeros, &std::free, at::kCPU);
    };
    const auto storages = std::make_shared<jit::DeserializationStorageContext>();
    jit::Unpickler unpickler(
        read, [this](const c10::QualifiedName& type) { return c10::StrongTypePtr(unit_, importer_.loadType(type)); },
        [this](const at::StrongTypePtr& type, const c10::IValue& state) { return object(type, state); }, blank,
        at::Device(at::kCPU), false, jit::Unpickler::defaultTypeParser, storages);
    unpickler.set_version(zip_.version());
    c10::IValue root = unpickler.parse_ivalue();
    for (const auto& [key, size] : sizes) {
      if (const std::size_t needed = storages->getStorage(key).nbytes(); needed > size) {
        common::damaged("the weight " + in_quotes(name + "/" + key) + " has " + std::to_string(size) + " of its " +
                        std::to_string(needed) + " bytes");
      }
    }
    return root;
  }

  caffe2::serialize::PyTorchStreamReader zip_;
  bool trusted_;
  std::shared_ptr<jit::CompilationUnit> unit_ = std::make_shared<jit::CompilationUnit>();
  std::vector<c10::IValue> constants_;
  jit::SourceImporter importer_;
};

}  // namespace

void screen(const std::shared_ptr<caffe2::serialize::ReadAdapterInterface>& bytes, bool trusted) {
  Screening(bytes, trusted).run();
}

}  // namespace opweave::torchscript
