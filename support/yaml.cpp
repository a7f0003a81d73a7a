#include "support/yaml.hpp"

#include <algorithm>
#include <array>
#include <cerrno>
#include <fstream>
#include <set>
#include <system_error>

#include "support/text.hpp"
#include "support/utf8.hpp"

namespace opweave::impl {
namespace {

constexpr std::size_t largest_file = 1U << 24U;
/// Aliases let a small text stand for a huge or endless tree.
constexpr std::size_t most_nodes = 1U << 20U;
constexpr int deepest_nesting = 64;

struct Blank {
  std::string_view bytes;
  std::string_view name;
};

/// They look like a space or like nothing, but YAML reads them as letters.
constexpr auto false_blanks = std::to_array<Blank>({{"\u00a0", "a no-break space (U+00A0)"},
                                                    {"\u202f", "a narrow no-break space (U+202F)"},
                                                    {"\u2002", "an en space (U+2002)"},
                                                    {"\u2003", "an em space (U+2003)"},
                                                    {"\u2009", "a thin space (U+2009)"},
                                                    {"\u3000", "a full-width space (U+3000)"},
                                                    {"\u200b", "a zero-width space (U+200B)"},
                                                    {"\ufeff", "a byte order mark (U+FEFF)"}});

/// What is wrong if unquoted text has one of them where a space would be syntax, or "".
std::string misplaced_blank(std::string_view text) {
  for (const auto& [bytes, name] : false_blanks) {
    const auto holds = [&](const std::string& part) { return text.find(part) != std::string_view::npos; };
    if (text.starts_with(bytes) || text.ends_with(bytes) || text.starts_with(cat('-', bytes)) ||
        holds(cat(':', bytes)) || holds(cat(bytes, ':')) || holds(cat(bytes, '#'))) {
      return cat("there is ", name, " here; use plain spaces, or quote the text that holds it");
    }
  }
  return "";
}

class Reader {
 public:
  Reader(const std::string& text, std::string_view name) : text_(text), name_(name) {}

  YAML::Node read() {
    YAML::Node root;
    for (const YAML::Node& document : documents()) {
      if (document.IsNull()) continue;
      if (root.IsNull()) {
        root.reset(document);
        continue;
      }
      if (!root.IsMap() || !document.IsMap()) reject(document.Mark().line, "a second document starts here");
      for (const auto& member : document) root.force_insert(member.first, member.second);
    }
    check(root, 0);
    return root;
  }

 private:
  /// Lines count from 0.
  [[noreturn]] void reject(int line, std::string_view cause) const {
    throw ConfigError(cat(name_, ':', std::max(line, 0) + 1, ": ", cause));
  }

  [[nodiscard]] std::vector<YAML::Node> documents() const {
    try {
      return YAML::LoadAll(text_);
    } catch (const YAML::Exception& error) {
      reject_blanks_near(error.mark.line);
      reject(error.mark.line, "not valid YAML: " + error.msg);
    }
  }

  /// The parser stumbles on the line with an invisible mistake, or on the next that holds anything.
  void reject_blanks_near(int failed) const {
    std::vector<std::string_view> lines;
    for (std::size_t start = 0; start <= text_.size() && std::ssize(lines) <= failed;) {
      const std::size_t end = std::min(text_.find('\n', start), text_.size());
      lines.push_back(std::string_view(text_).substr(start, end - start));
      start = end + 1;
    }
    int seen = 0;
    for (int number = static_cast<int>(lines.size()) - 1; number >= 0 && seen < 2; --number) {
      const std::string_view line = lines[static_cast<std::size_t>(number)];
      if (trim(line).empty() || trim(line).starts_with('#')) continue;
      ++seen;
      if (line.find('\t') < line.find_first_not_of(" \t-")) {
        reject(number, "this line is indented with a tab; YAML takes only spaces there");
      }
      if (const std::string cause = misplaced_blank(trim(line)); !cause.empty()) reject(number, cause);
    }
  }

  void check(const YAML::Node& node, int depth) {
    if (++nodes_ > most_nodes) reject(node.Mark().line, cat("there are more than ", most_nodes, " values"));
    if (depth > deepest_nesting) reject(node.Mark().line, cat("values are nested over ", deepest_nesting, " deep"));
    if (node.IsScalar()) check_scalar(node);
    if (node.IsSequence()) {
      for (const YAML::Node& item : node) check(item, depth + 1);
    }
    if (!node.IsMap()) return;
    std::set<std::string> keys;
    for (const auto& member : node) {
      const YAML::Node& key = member.first;
      check(key, depth + 1);
      if (key.Scalar() == "<<" && !is_quoted(key)) {
        reject(key.Mark().line, "merging with '<<' is not supported; write the keys out");
      }
      if (key.IsScalar() && !keys.insert(key.Scalar()).second) {
        reject(key.Mark().line, cat("'", key.Scalar(), "' is given twice"));
      }
      check(member.second, depth + 1);
    }
  }

  void check_scalar(YAML::Node node) {
    bytes_ += node.Scalar().size();
    if (bytes_ > 2 * largest_file) reject(node.Mark().line, "its aliases make it too large");
    if (!is_utf8(node.Scalar())) {
      if (!is_unicode_) reject(node.Mark().line, "this text is not UTF-8; save the file as UTF-8");
      // yaml-cpp gives the escapes \_ and \N as the bare bytes A0 and 85.
      std::string mended;
      for (std::string_view rest = node.Scalar(); !rest.empty();) {
        const Character character = take_character(rest);
        mended += cat(character.valid ? "" : "\xC2", character.bytes);
      }
      node = mended;
    }
    if (const std::string cause = is_quoted(node) ? "" : misplaced_blank(node.Scalar()); !cause.empty()) {
      reject(node.Mark().line, cause);
    }
  }

  const std::string& text_;
  std::string_view name_;
  /// UTF-16 and UTF-32, which yaml-cpp decodes, have zero bytes.
  bool is_unicode_ = is_utf8(text_) || text_.find('\0') != std::string::npos;
  std::size_t nodes_ = 0;
  std::size_t bytes_ = 0;
};

void emit(YAML::Emitter& out, const YAML::Node& node) {
  if (node.IsMap()) {
    out << YAML::BeginMap;
    for (const auto& member : node) {
      emit(out, member.first);
      emit(out, member.second);
    }
    out << YAML::EndMap;
  } else if (node.IsSequence()) {
    out << YAML::BeginSeq;
    for (const YAML::Node& item : node) emit(out, item);
    out << YAML::EndSeq;
  } else if (node.IsScalar()) {
    out << (is_quoted(node) ? YAML::DoubleQuoted : YAML::Auto) << node.Scalar();
  } else {
    out << YAML::Null;
  }
}

}  // namespace

YAML::Node parse_yaml(const std::string& text, std::string_view name) { return Reader(text, name).read(); }

YAML::Node read_yaml(const std::filesystem::path& file, std::string_view what) {
  std::ifstream stream(file, std::ios::binary);
  std::string text;
  std::string chunk(1U << 14U, '\0');
  while (stream && text.size() <= largest_file) {
    stream.read(chunk.data(), std::ssize(chunk));
    text.append(chunk, 0, static_cast<std::size_t>(stream.gcount()));
  }
  if (text.size() > largest_file) throw ConfigError(cat(file.string(), ": too large for a YAML file"));
  if (!stream.eof()) {
    throw ConfigError(cat("cannot read ", what, ' ', file.string(), ": ", std::generic_category().message(errno)));
  }
  return parse_yaml(text, file.string());
}

bool is_quoted(const YAML::Node& scalar) { return scalar.Tag() == "!" || scalar.Tag() == "tag:yaml.org,2002:str"; }

std::string yaml_text(const YAML::Node& node) {
  YAML::Emitter out;
  emit(out, node);
  return {out.c_str(), out.size()};
}

}  // namespace opweave::impl
