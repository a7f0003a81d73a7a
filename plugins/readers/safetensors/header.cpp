#include "header.hpp"

#include <array>
#include <boost/json/parse.hpp>
#include <boost/json/value_to.hpp>

#include "plugins/common/zip/limits.hpp"

namespace opweave::safetensors {

using namespace common;
namespace {

constexpr std::uint64_t most_header_bytes = 100'000'000;

DType dtype_named(std::string_view word) {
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
  return undefined;
}

/// `start` is where the tensors' bytes begin.
StoredTensor stored_tensor_of(const std::string& name, const boost::json::value& entry, std::uint64_t start,
                              std::uint64_t file_size) {
  StoredTensor tensor{.dtype = std::string(entry.at("dtype").as_string())};
  WeightLayout& layout = tensor.layout = {dtype_named(tensor.dtype), boost::json::value_to<Ints>(entry.at("shape"))};
  if (layout.shape.size() > most_rank) over_limit("a tensor's rank", most_rank);
  const auto [first, end] = boost::json::value_to<std::array<std::uint64_t, 2>>(entry.at("data_offsets"));
  if (first > end || end > file_size - start) damaged("the weight " + in_quotes(name) + " lies outside the file");
  tensor.offset = start + first;
  tensor.length = end - first;

  layout.strides.resize(layout.shape.size());
  std::int64_t count = 1;
  bool fits = true;
  for (std::size_t axis = layout.shape.size(); axis-- > 0;) {
    layout.strides[axis] = count;
    fits = fits && layout.shape[axis] >= 0 && !__builtin_mul_overflow(count, layout.shape[axis], &count);
  }
  std::uint64_t length = tensor.length;
  if (layout.dtype != undefined) fits = fits && !__builtin_mul_overflow(count, bytes_of(layout.dtype), &length);
  if (!fits || length != tensor.length) damaged("the bytes of the weight " + in_quotes(name) + " do not fit its shape");
  return tensor;
}

void require_whole_cover(const Header& header, std::uint64_t start, std::uint64_t file_size) {
  std::vector<std::pair<std::uint64_t, std::uint64_t>> ranges{{file_size, file_size}};
  for (const auto& [name, tensor] : header) ranges.emplace_back(tensor.offset, tensor.offset + tensor.length);
  std::ranges::sort(ranges);
  for (const auto& [first, end] : ranges) {
    if (first != start) damaged(first < start ? "two of its weights overlap" : "it has bytes that belong to no weight");
    start = end;
  }
}

}  // namespace

Header read_header(const ReadBytes& read, std::uint64_t file_size) {
  std::uint64_t length = 0;
  if (file_size >= sizeof length) read(0, std::as_writable_bytes(std::span(&length, 1)));
  if (length == 0 || length > std::min(file_size - sizeof length, most_header_bytes))
    damaged("it does not begin with the header of a safetensors file");
  std::string text(length, ' ');
  read(sizeof length, std::as_writable_bytes(std::span(text)));
  const std::uint64_t start = sizeof length + length;
  Header header;
  try {
    const boost::json::value table = boost::json::parse(text);
    for (const auto& [name, entry] : table.as_object()) {
      if (name != "__metadata__") header.emplace(name, stored_tensor_of(name, entry, start, file_size));
    }
  } catch (const boost::system::system_error& error) {
    damaged("its header is malformed: " + error.code().message());
  }
  require_whole_cover(header, start, file_size);
  return header;
}

}  // namespace opweave::safetensors
