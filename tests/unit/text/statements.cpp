#include "tests/unit/text/statements.hpp"

#include <stdexcept>

#include "support/text.hpp"

namespace opweave::impl::text {
namespace {

/// Up to the first of `stops` that stands outside brackets.
std::string take_until(std::string_view& rest, std::string_view stops) {
  std::size_t end = 0;
  for (int depth = 0; end < rest.size() && (depth > 0 || stops.find(rest[end]) == std::string_view::npos); ++end) {
    if (rest[end] == '(' || rest[end] == '[') ++depth;
    if (rest[end] == ')' || rest[end] == ']') --depth;
  }
  const std::string taken(trim(rest.substr(0, end)));
  rest.remove_prefix(end);
  return taken;
}

class Parser {
 public:
  explicit Parser(std::string_view source) : rest_(source) {}

  Term whole() {
    skip(" \n");
    Term graph{.kind = Term::Kind::block, .text = take_until(rest_, "(")};
    expect("(");
    graph.items = terms(")");
    graph.body = body();
    return graph;
  }

 private:
  void skip(std::string_view blanks) { rest_.remove_prefix(std::min(rest_.find_first_not_of(blanks), rest_.size())); }

  bool accept(std::string_view token) {
    skip(" ");
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  void expect(std::string_view token) {
    if (!accept(token)) throw std::runtime_error(cat("expected '", token, "' at: ", rest_.substr(0, 60)));
  }

  std::vector<Term> terms(std::string_view close) {
    std::vector<Term> found;
    while (!accept(close)) {
      if (!found.empty()) expect(",");
      if (accept(close)) break;
      found.push_back(term());
    }
    return found;
  }

  Term term() {
    if (accept("[")) return {.kind = Term::Kind::list, .items = terms("]")};
    if (accept("(")) {
      Term tuple{.kind = Term::Kind::tuple, .items = terms(")")};
      if (!accept("{")) return tuple;
      tuple.kind = Term::Kind::block;
      tuple.body = body();
      skip(" \n");
      expect("}");
      return tuple;
    }
    if (accept("'")) {
      Term string{.kind = Term::Kind::string, .text = std::string(rest_.substr(0, rest_.find('\'')))};
      rest_.remove_prefix(string.text.size() + 1);
      return string;
    }
    if (accept("%")) {
      Term value{.kind = Term::Kind::value, .text = take_until(rest_, ",:)]\n#")};
      if (accept(":")) value.type = take_until(rest_, ",=)]");
      return value;
    }
    const std::string word = take_until(rest_, ",=)]\n#");
    if (word.empty()) throw std::runtime_error(cat("expected a value at: ", rest_.substr(0, 60)));
    if (rest_.starts_with("= ") || !accept("=")) return {.text = word};
    Term argument = term();
    argument.keyword = word;
    return argument;
  }

  Statement statement() {
    Statement found;
    if (accept("return")) {
      found.op = "return";
      for (skip(" "); !rest_.empty() && rest_.front() != '\n'; accept(",")) found.arguments.push_back(term());
      return found;
    }
    if (rest_.starts_with('%') || rest_.starts_with('[') || rest_.starts_with("None")) found.results = terms("=");
    for (const std::string_view prefix : {"check", "or"}) {
      if (accept(cat(prefix, ' '))) found.prefix = prefix;
    }
    found.op = take_until(rest_, "(");
    expect("(");
    found.arguments = terms(")");
    if (accept("#")) found.comment = take_until(rest_, "\n");
    return found;
  }

  std::vector<Statement> body() {
    std::vector<Statement> statements;
    while (statements.empty() || statements.back().op != "return") {
      skip(" \n");
      statements.push_back(statement());
    }
    return statements;
  }

  std::string_view rest_;
};

}  // namespace

Term parse(std::string_view source) { return Parser(source).whole(); }

std::pair<std::string, std::vector<std::string>> split_type(std::string_view type) {
  const std::string head = take_until(type, "[");
  std::vector<std::string> sizes;
  while (type.size() > 1) {
    type.remove_prefix(1);
    if (std::string size = take_until(type, ",]"); !size.empty()) sizes.push_back(std::move(size));
  }
  return {head, sizes};
}

}  // namespace opweave::impl::text
