// Weights from a safetensors file: the length of a JSON table, that table, and the tensors' bytes.
#include <array>
#include <boost/json/parse.hpp>
#include <boost/json/value_to.hpp>
#include <fstream>
#include <memory>
#include <opweave/reader.hpp>

#include "plugins/common/zip/limits.hpp"

namespace opweave::safetensors {
namespace {

using namespace common;

constexpr std::uint64_t most_table_bytes = 100 * mebibyte;

class File {
 public:
  explicit File(std::string_view path) {
    stream_.rdbuf()->pubsetbuf(nullptr, 0);
    stream_.open(std::string(path), std::ios::binary | std::ios::ate);
    if (!stream_) fail("it cannot be opened");
    size_ = static_cast<std::uint64_t>(stream_.tellg());
  }

  [[nodiscard]] std::uint64_t size() const { return size_; }
  void read(std::uint64_t offset, std::span<std::byte> out) {
    const std::scoped_lock lock(mutex_);
    stream_.seekg(static_cast<std::streamoff>(offset));
    if (!stream_.read(reinterpret_cast<char*>(out.data()), std::ssize(out))) damaged("the file ends too early");
  }

 private:
  std::ifstream stream_;
  std::uint64_t size_ = 0;
  std::mutex mutex_;
};

DType dtype_of(std::string_view word, const std::string& name) {
  constexpr auto dtypes = std::to_array<std::pair<std::string_view, opw_dtype>>({{"F64", OPW_F64},
                                                                                 {"F32", OPW_F32},
                                                                                 {"F16", OPW_F16},
                                                                                 {"BF16", OPW_BF16},
                                                                                 {"F8_E4M3", OPW_F8E4M3FN},
                                                                                 {"F8_E5M2", OPW_F8E5M2},
                                                                                 {"C64", OPW_C64},
                                                                                 {"I64", OPW_I64},
                                                                                 {"I32", OPW_I32},
                                                                                 {"I16", OPW_I16},
                                                                                 {"I8", OPW_I8},
                                                                                 {"U64", OPW_U64},
                                                                                 {"U32", OPW_U32},
                                                                                 {"U16", OPW_U16},
                                                                                 {"U8", OPW_U8},
                                                                                 {"BOOL", OPW_BOOLEAN}});
  for (const auto& [spelling, dtype] : dtypes) {
    if (spelling == word) return static_cast<DType>(dtype);
  }
  fail("the weight " + in_quotes(name) + " has the dtype " + in_quotes(word) + ", which opweave does not read");
}

/// `start` is where the tensors' bytes begin.
Arg add_weight(Reader& reader, const std::shared_ptr<File>& file, std::uint64_t start, const std::string& name,
               const boost::json::value& entry) {
  WeightLayout layout{dtype_of(entry.at("dtype").as_string(), name), boost::json::value_to<Ints>(entry.at("shape"))};
  if (layout.shape.size() > most_rank) over_limit("a tensor's rank", most_rank);
  const auto [first, end] = boost::json::value_to<std::array<std::uint64_t, 2>>(entry.at("data_offsets"));
  if (first > end || end > file->size() - start) damaged("the weight " + in_quotes(name) + " lies outside the file");
  layout.strides.resize(layout.shape.size());
  std::int64_t count = 1;
  bool fits = true;
  for (std::size_t axis = layout.shape.size(); axis-- > 0;) {
    layout.strides[axis] = count;
    fits = fits && layout.shape[axis] >= 0 && !__builtin_mul_overflow(count, layout.shape[axis], &count);
  }
  std::uint64_t length = 0;
  if (!fits || __builtin_mul_overflow(count, bytes_of(layout.dtype), &length) || length != end - first)
    damaged("the bytes of the weight " + in_quotes(name) + " do not fit its shape");
  const auto read = [file, base = start + first](std::uint64_t offset, std::span<std::byte> out) {
    file->read(base + offset, out);
  };
  return reader.weight(name, reader.storage(name, read, length), layout);
}

Attributes find_weights(Reader& reader, std::string_view source, const std::vector<std::string>& names) {
  if (!source.ends_with(".safetensors")) decline("it is no safetensors file");
  const auto file = std::make_shared<File>(source);
  std::uint64_t length = 0;
  file->read(0, std::as_writable_bytes(std::span(&length, 1)));
  if (length > std::min(file->size() - sizeof length, most_table_bytes)) damaged("it has no table of tensors");
  std::string text(length, ' ');
  file->read(sizeof length, std::as_writable_bytes(std::span(text)));
  Attributes weights;
  try {
    const boost::json::value table = boost::json::parse(text);
    for (const std::string& name : names) {
      if (const boost::json::value* entry = table.as_object().if_contains(name))
        weights.push_back({name, add_weight(reader, file, sizeof length + length, name, *entry)});
    }
  } catch (const boost::system::system_error& error) {
    damaged("its table of tensors is malformed: " + error.code().message());
  }
  return weights;
}

}  // namespace
}  // namespace opweave::safetensors

OPWEAVE_PACK(pack, "safetensors") {
  opweave::add_weight_source(pack, "safetensors", opweave::safetensors::find_weights);
}
