// How the C++ host API reaches the library. Only C types cross, so a host may use any compiler and C++ runtime.
// A struct travels as a dict of its fields: each side skips the keys that it does not know. None of this is for hosts.
#pragma once

#include <opweave/host.h>

#include <concepts>
#include <deque>
#include <filesystem>
#include <map>
#include <memory>
#include <new>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

extern "C" {
/// Calls a function of the library by its name. `object` is the result that made a catalog or an exporter, or null.
OPW_EXPORT opw_result* opw_invoke(opw_result* object, const char* function, opw_value arguments);
/// What the function returned or, if it failed, the message.
OPW_EXPORT opw_value opw_result_value(const opw_result* result);
/// A text that is never freed.
OPW_EXPORT const char* opw_name_of(const char* enumeration, int value);

/// A HostPack. Its address travels as an integer.
struct opw_host_pack {
  const char* name;
  const char* (*describe)(void* data, const opw_api* api, opw_pack* pack);
  void* data;
};
}

namespace opweave::detail {

template <class T, class Plain>
concept Is = std::same_as<std::remove_const_t<T>, Plain>;

/// Makes values, and owns what they point to.
class Encoder {
 public:
  template <class T>
  opw_value operator()(const T& value) {
    opw_value made{};
    if constexpr (std::is_floating_point_v<T>) {
      made.kind = OPW_FLOAT;
      made.as.f = value;
    } else if constexpr (std::is_integral_v<T> || std::is_enum_v<T>) {
      made = {OPW_INT, 0, {static_cast<std::int64_t>(value)}};
    } else if constexpr (std::is_pointer_v<T>) {
      made = {OPW_INT, 0, {reinterpret_cast<std::intptr_t>(value)}};
    } else if constexpr (std::same_as<T, std::filesystem::path>) {
      made = (*this)(value.string());
    } else if constexpr (std::is_convertible_v<T, std::string_view>) {
      const std::string& text = texts_.emplace_back(value);
      made = {OPW_STRING, static_cast<std::uint32_t>(text.size()), {}};
      made.as.text = text.c_str();
    } else {
      std::vector<opw_value> items;
      each_field(value, [&](std::string_view key, const auto& field) {
        items.insert(items.end(), {(*this)(key), (*this)(field)});
      });
      made = container(OPW_DICT, std::move(items));
    }
    return made;
  }

  template <class T>
  opw_value operator()(const std::optional<T>& value) {
    return value ? (*this)(*value) : opw_value{};
  }

  template <class T>
  opw_value operator()(const std::vector<T>& values) {
    std::vector<opw_value> items;
    items.reserve(values.size());
    for (const T& value : values) items.push_back((*this)(value));
    return container(OPW_LIST, std::move(items));
  }

  template <class T>
  opw_value operator()(const std::map<std::string, T>& values) {
    std::vector<opw_value> items;
    for (const auto& [key, value] : values) items.insert(items.end(), {(*this)(key), (*this)(value)});
    return container(OPW_DICT, std::move(items));
  }

  opw_value container(opw_kind kind, std::vector<opw_value> items) {
    opw_value made{kind, static_cast<std::uint32_t>(items.size()), {}};
    made.as.items = lists_.emplace_back(std::move(items)).data();
    return made;
  }

 private:
  std::deque<std::string> texts_;
  std::deque<std::vector<opw_value>> lists_;
};

/// The reverse. It leaves alone what the value does not have.
struct Decoder {
  template <class T>
  void operator()(const opw_value& from, T& to) const {
    if constexpr (std::is_floating_point_v<T>) {
      if (from.kind == OPW_FLOAT) to = from.as.f;
    } else if constexpr (std::is_integral_v<T> || std::is_enum_v<T>) {
      if (from.kind == OPW_INT) to = static_cast<T>(from.as.i);
    } else if constexpr (std::is_pointer_v<T>) {
      if (from.kind == OPW_INT) to = reinterpret_cast<T>(from.as.i);  // NOLINT(performance-no-int-to-ptr)
    } else if constexpr (std::is_constructible_v<T, std::string_view> && !std::is_aggregate_v<T>) {
      to = T(text_in(from));
    } else if (from.kind == OPW_DICT) {
      each_field(to, [&](std::string_view key, auto& field) {
        for (std::uint32_t i = 0; i + 1 < from.count; i += 2) {
          if (text_in(from.as.items[i]) == key) (*this)(from.as.items[i + 1], field);
        }
      });
    }
  }

  template <class T>
  void operator()(const opw_value& from, std::optional<T>& to) const {
    if (from.kind != OPW_NONE) (*this)(from, to.emplace());
  }

  template <class T>
  void operator()(const opw_value& from, std::vector<T>& to) const {
    to.resize(from.kind == OPW_LIST ? from.count : 0);
    for (std::size_t i = 0; i < to.size(); ++i) (*this)(from.as.items[i], to[i]);
  }

  template <class T>
  void operator()(const opw_value& from, std::map<std::string, T>& to) const {
    for (std::uint32_t i = 0; from.kind == OPW_DICT && i + 1 < from.count; i += 2)
      (*this)(from.as.items[i + 1], to[std::string(text_in(from.as.items[i]))]);
  }

  static std::string_view text_in(const opw_value& value) {
    return value.kind == OPW_STRING ? std::string_view(value.as.text, value.count) : std::string_view();
  }
};

using Result = std::shared_ptr<opw_result>;

template <class... Arguments>
Result invoke(opw_result* object, const char* function, const Arguments&... arguments) {
  Encoder encode;
  Result result(opw_invoke(object, function, encode.container(OPW_LIST, {encode(arguments)...})), opw_result_destroy);
  if (!result) throw std::bad_alloc();
  return result;
}

template <class T>
T result_as(const Result& result) {
  T value{};
  Decoder()(opw_result_value(result.get()), value);
  return value;
}

}  // namespace opweave::detail
