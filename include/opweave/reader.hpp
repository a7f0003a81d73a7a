// For plugins that read a model format, and hosts that build a program by hand.
#pragma once

#include <cstddef>
#include <functional>
#include <mutex>
#include <opweave/pack.hpp>
#include <span>

namespace opweave {

/// The file or memory that is being exported. Unlike all else here, a storage's callback may keep a copy.
class InputBytes {
 public:
  explicit InputBytes(Context& cx)
      : api_(&cx.api()),
        handle_(cx.handle()),
        size_(static_cast<std::uint64_t>(cx.about(OPW_ABOUT_INPUT_SIZE).raw().as.i)) {}

  [[nodiscard]] std::uint64_t size() const { return size_; }
  /// Reading past the end stops the export. May be called from several threads.
  void read(std::uint64_t offset, std::span<std::byte> out) const {
    if (api_->read_input(handle_, offset, out.data(), out.size()) != OPW_OK) fail("the input cannot be read");
  }

 private:
  const opw_api* api_;
  opw_context* handle_;
  std::uint64_t size_;
};

/// Bytes that weights are cut from. Weights that share a storage share memory, as in PyTorch.
enum class StorageId : std::int64_t {};

/// Fills `out` from `offset` on, or throws. It runs when the model is written, on several threads.
using ReadBytes = std::function<void(std::uint64_t offset, std::span<std::byte> out)>;

/// How a weight lies in its storage. Strides and offset count elements; a complex number is one element.
struct WeightLayout {
  DType dtype = undefined;
  Ints shape;
  Ints strides;
  std::int64_t offset = 0;
};

/// One call of a source operator.
struct Operation {
  std::string op;  ///< "aten::add.Tensor"; the default overload has no suffix
  std::string name;
  Attributes arguments;  ///< an empty name binds by position, and none is an argument like any other
  Args results;          ///< each from Reader::value, a list of those, or none
  /// The host reads "module", "modules" (outermost first, joined by ';'), "file", "line" and "code".
  std::vector<std::pair<std::string_view, std::string_view>> metadata;
};

/// Builds the source program, in the order in which it runs.
class Reader {
 public:
  explicit Reader(Context& cx) : cx_(cx) {}

  [[nodiscard]] Context& context() const { return cx_; }
  [[nodiscard]] InputBytes input_bytes() const { return InputBytes(cx_); }

  /// A new dynamic size, with the range that the capture assumed for it.
  SymInt symbol(const std::string& name, std::int64_t lowest = 0,
                std::int64_t highest = std::numeric_limits<std::int64_t>::max()) {
    return {&cx_, cx_.ask(api().source_symbol, name.c_str(), lowest, highest).raw()};
  }
  /// A value that an input, a block's input or a node then defines. Whatever is not known of its type is left out.
  Arg value(const std::string& name, const Type& type) { return add_value(name, type, -1); }

  /// A range of the input. A CRC-32 is checked when the bytes are used.
  StorageId storage(const std::string& name, std::uint64_t offset, std::uint64_t length,
                    std::optional<std::uint32_t> crc32 = {}) {
    return add_storage({sizeof(opw_storage), crc32.has_value() ? 1 : 0, crc32.value_or(0), name.c_str(), length, offset,
                        nullptr, nullptr, nullptr});
  }
  /// Bytes from anywhere else.
  StorageId storage(const std::string& name, ReadBytes read, std::uint64_t length,
                    std::optional<std::uint32_t> crc32 = {}) {
    return add_storage({sizeof(opw_storage), crc32.has_value() ? 1 : 0, crc32.value_or(0), name.c_str(), length, 0,
                        &Source::run, new Source{std::move(read), {}, {}}, &Source::release});
  }
  /// Every block may use it. Stops the export if it reaches past the storage.
  Arg weight(const std::string& name, StorageId storage, const WeightLayout& layout) {
    const Type type{OPW_TENSOR,
                    layout.dtype,
                    Args(layout.shape.begin(), layout.shape.end()),
                    Args(layout.strides.begin(), layout.strides.end()),
                    SymInt(layout.offset),
                    {}};
    return add_value(name, type, static_cast<std::int64_t>(storage));
  }

  /// A weight whose bytes a weight source has to supply. `type` has a dtype and static sizes.
  Arg declared_weight(const std::string& name, const Type& type) {
    Arg weight = add_value(name, type, -1);
    role(OPW_ROLE_WEIGHT, name, weight);
    return weight;
  }

  void node(const Operation& operation) {
    std::vector<opw_value> arguments;
    std::vector<opw_value> results;
    std::vector<opw_value> metadata;
    for (const Named& named : operation.arguments)
      arguments.insert(arguments.end(), {text(named.name), named.value.raw()});
    for (const Arg& result : operation.results) results.push_back(result.raw());
    for (const auto& [key, value] : operation.metadata) metadata.insert(metadata.end(), {text(key), text(value)});
    const opw_source_node node{sizeof(opw_source_node),      operation.op.c_str(),
                               operation.name.c_str(),       container(OPW_DICT, arguments),
                               container(OPW_LIST, results), container(OPW_DICT, metadata)};
    cx_.check(api().source_node(cx_.handle(), &node));
  }
  /// The nodes added between these two form a block, which is an argument of a later node.
  void open_block() { cx_.check(api().open_block(cx_.handle())); }
  Arg close_block(const Args& inputs, const Args& outputs) {
    return cx_.ask(api().close_block, Arg(inputs).raw(), Arg(outputs).raw());
  }

  void input(const std::string& name, const Arg& value) { role(OPW_ROLE_INPUT, name, value); }
  /// `name` may be empty.
  void output(const std::string& name, const Arg& value) { role(OPW_ROLE_OUTPUT, name, value); }
  /// The program leaves `value` in the input or weight `target`. In-place operators need no such call.
  void update(const Arg& target, const Arg& value) { role(OPW_ROLE_UPDATE, {}, value, target); }
  /// `value` is a weight or a number. `input` may also be a symbol.
  void example(const Arg& input, const Arg& value) { role(OPW_ROLE_EXAMPLE, {}, value, input); }
  /// Something about the inputs that the capture assumed: see OPW_ROLE_ASSUMPTION.
  void assumption(const std::string& statement, std::optional<bool> from_user_code = {}, const Attributes& place = {}) {
    role(OPW_ROLE_ASSUMPTION, statement, from_user_code, Context::dict(place));
  }
  void metadata(const std::string& key, std::string_view value) { role(OPW_ROLE_METADATA, key, value); }

 private:
  struct Source {
    ReadBytes read;
    std::mutex mutex;
    std::string problem;

    static const char* run(void* data, std::uint64_t offset, void* out, std::uint64_t length) {
      Source& self = *static_cast<Source*>(data);
      try {
        self.read(offset, {static_cast<std::byte*>(out), length});
        return nullptr;
      } catch (const Failed& failed) {
        return self.report(failed.reason.c_str());
      } catch (const std::exception& error) {
        return self.report(error.what());
      } catch (...) {
        return "its reader threw something that is not a std::exception";
      }
    }
    /// The first problem stays, as another thread may be reading it.
    const char* report(const char* reason) {
      const std::scoped_lock lock(mutex);
      if (problem.empty()) problem = *reason != '\0' ? reason : "its reader failed";
      return problem.c_str();
    }
    static void release(void* data) { delete static_cast<Source*>(data); }
  };

  static opw_value text(std::string_view text) {
    opw_value raw{OPW_STRING, static_cast<std::uint32_t>(text.size()), {}};
    raw.as.text = text.empty() ? "" : text.data();
    return raw;
  }
  static opw_value container(opw_kind kind, const std::vector<opw_value>& items) {
    opw_value raw{kind, static_cast<std::uint32_t>(items.size()), {}};
    raw.as.items = items.data();
    return raw;
  }

  [[nodiscard]] const opw_api& api() const { return cx_.api(); }
  Arg add_value(const std::string& name, const Type& type, std::int64_t storage) {
    return Context::with_raw_type(
        type, [&](const opw_type& raw) { return cx_.ask(api().source_value, name.c_str(), &raw, storage); });
  }
  StorageId add_storage(const opw_storage& storage) {
    std::int64_t id = -1;
    cx_.check(api().source_storage(cx_.handle(), &storage, &id));
    return StorageId{id};
  }
  void role(opw_role role, const std::string& name, const Arg& value, const Arg& other = {}) {
    cx_.check(api().source_role(cx_.handle(), role, name.c_str(), value.raw(), other.raw()));
  }

  Context& cx_;
};

/// What the user asked to read.
struct ReadRequest {
  std::string_view path;           ///< empty if the input is in memory
  std::string_view program;        ///< which one, of a file that holds several; may be empty
  bool trust_remote_code = false;  ///< whether reading may run code that the file holds
};

/// Adds the reader `void read(Reader&, const ReadRequest&)`. It declines a file of another format, and fails on a
/// damaged one of its own.
template <class Read>
void add_reader(Pack& pack, const std::string& format, Read read) {
  using Text = std::optional<std::string_view>;
  pack.add(OPW_ENTRY_READER, format, {}, 0, [read](Context& cx, Text path, Text program, std::optional<bool> trusted) {
    Reader reader(cx);
    read(reader, ReadRequest{path.value_or(""), program.value_or(""), trusted.value_or(false)});
  });
}

/// Adds the weight source `Attributes find(Reader&, std::string_view source, const std::vector<std::string>& names)`.
/// It gives those of the weights that it has, each from Reader::weight, and declines a source of another kind.
template <class Find>
void add_weight_source(Pack& pack, const std::string& format, Find find) {
  using Names = std::vector<std::string>;
  pack.add(OPW_ENTRY_WEIGHTS, format, {}, 0, [find](Context& cx, std::string_view source, const Names& names) {
    Reader reader(cx);
    return Context::dict(find(reader, source, names));
  });
}

}  // namespace opweave
