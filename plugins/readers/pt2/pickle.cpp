#include "pickle.hpp"

#include <bit>
#include <map>

#include "plugins/common/zip/limits.hpp"
#include "plugins/common/zip/region.hpp"

namespace opweave::pt2 {

using namespace common;
namespace {

using Kind = Pickled::Kind;

enum class Opcode : std::uint8_t {
  mark = '(',
  empty_tuple = ')',
  stop = '.',
  pop = '0',
  pop_mark = '1',
  binbytes = 'B',
  short_binbytes = 'C',
  binfloat = 'G',
  binint = 'J',
  binint1 = 'K',
  binint2 = 'M',
  none = 'N',
  binpersid = 'Q',
  reduce = 'R',
  binunicode = 'X',
  empty_list = ']',
  append = 'a',
  build = 'b',
  global = 'c',
  appends = 'e',
  binget = 'h',
  long_binget = 'j',
  binput = 'q',
  long_binput = 'r',
  setitem = 's',
  tuple = 't',
  setitems = 'u',
  empty_dict = '}',
  proto = 0x80,
  newobj = 0x81,
  tuple1 = 0x85,
  tuple2 = 0x86,
  tuple3 = 0x87,
  newtrue = 0x88,
  newfalse = 0x89,
  long1 = 0x8A,
  short_binunicode = 0x8C,
  empty_set = 0x8F,
  additems = 0x90,
  frozenset = 0x91,
  stack_global = 0x93,
  memoize = 0x94,
  frame = 0x95,
};

[[noreturn]] void malformed() { damaged("a pickle in the archive is malformed"); }

}  // namespace

const Pickled& Pickled::operator[](std::size_t index) const {
  if (index >= items.size()) malformed();
  return *items[index];
}

const Pickled& Pickled::as(Kind expected) const {
  if (kind != expected) malformed();
  return *this;
}

class Pickle::Machine {
 public:
  explicit Machine(Pickle& pickle) : pickle_(pickle), in_(pickle.bytes_, "a pickle in the archive") {}

  const Pickled* run() {
    for (std::size_t steps = 0; steps < most_pickle_steps; ++steps) {
      const auto opcode = static_cast<Opcode>(in_.number(1));
      if (opcode == Opcode::stop) return pop();
      if (!scalar(opcode) && !container(opcode) && !object(opcode) && !bookkeeping(opcode)) {
        fail("a pickle in the archive has the unknown opcode " + std::to_string(static_cast<int>(opcode)) +
             "; save the model with the default pickle protocol");
      }
    }
    over_limit("the number of opcodes in a pickle", most_pickle_steps);
  }

 private:
  // Each of these four returns whether the opcode was one of its own.

  bool scalar(Opcode opcode) {
    switch (opcode) {
      case Opcode::none:
        return push({});
      case Opcode::newtrue:
      case Opcode::newfalse:
        return push({Kind::truth, opcode == Opcode::newtrue ? 1 : 0});
      case Opcode::binint1:
      case Opcode::binint2:
        return push({Kind::integer, static_cast<std::int64_t>(in_.number(opcode == Opcode::binint1 ? 1 : 2))});
      case Opcode::binint:
        return push(signed_integer(4));
      case Opcode::long1:
        return push(signed_integer(in_.number(1)));
      case Opcode::binfloat:
        return push({.kind = Kind::real, .real = std::bit_cast<double>(__builtin_bswap64(in_.number(8)))});
      case Opcode::binunicode:
      case Opcode::binbytes:
        return push({.kind = Kind::text, .text = in_.bytes(in_.number(4))});
      case Opcode::short_binunicode:
      case Opcode::short_binbytes:
        return push({.kind = Kind::text, .text = in_.bytes(in_.number(1))});
      default:
        return false;
    }
  }

  bool container(Opcode opcode) {
    switch (opcode) {
      case Opcode::empty_tuple:
      case Opcode::empty_list:
        return push({Kind::sequence});
      case Opcode::empty_dict:
        return push({Kind::dict});
      case Opcode::empty_set:
        return push({Kind::other});
      case Opcode::tuple1:
      case Opcode::tuple2:
      case Opcode::tuple3:
        return push_of(Kind::sequence, static_cast<std::size_t>(opcode) - static_cast<std::size_t>(Opcode::tuple1) + 1);
      case Opcode::tuple:
        return push_of(Kind::sequence, since_mark());
      case Opcode::frozenset:
        return push_of(Kind::other, since_mark());
      case Opcode::append:
        return extend(Kind::sequence, 1);
      case Opcode::setitem:
        return extend(Kind::dict, 2);
      case Opcode::appends:
      case Opcode::additems:
        return extend(Kind::sequence, since_mark());
      case Opcode::setitems:
        return extend(Kind::dict, since_mark());
      default:
        return false;
    }
  }

  bool object(Opcode opcode) {
    switch (opcode) {
      case Opcode::global: {
        const std::string_view module = in_.line();
        return push_global(module, in_.line());
      }
      case Opcode::stack_global: {
        const std::string_view name = pop()->as(Kind::text).text;
        return push_global(pop()->as(Kind::text).text, name);
      }
      case Opcode::reduce:
      case Opcode::newobj:
        push_of(Kind::call, 2);
        if ((*top())[0].text == "collections.OrderedDict" && (*top())[1].items.empty()) *top() = {Kind::dict};
        return true;
      case Opcode::build: {
        Pickled* state = pop();
        if (top()->kind == Kind::call) top()->items.push_back(state);
        return true;
      }
      case Opcode::binpersid:
        return push_of(Kind::persistent, 1);
      default:
        return false;
    }
  }

  bool bookkeeping(Opcode opcode) {
    if (opcode == Opcode::proto || opcode == Opcode::frame) {
      in_.bytes(opcode == Opcode::proto ? 1 : 8);
    } else if (opcode == Opcode::mark) {
      marks_.push_back(stack_.size());
    } else if (opcode == Opcode::pop || opcode == Opcode::pop_mark) {
      take(opcode == Opcode::pop ? 1 : since_mark());
    } else if (opcode == Opcode::binput || opcode == Opcode::long_binput) {
      memo_[in_.number(opcode == Opcode::binput ? 1 : 4)] = top();
    } else if (opcode == Opcode::memoize) {
      memo_.emplace(memo_.size(), top());
    } else if (opcode == Opcode::binget || opcode == Opcode::long_binget) {
      const auto found = memo_.find(in_.number(opcode == Opcode::binget ? 1 : 4));
      if (found == memo_.end()) malformed();
      stack_.push_back(found->second);
    } else {
      return false;
    }
    return true;
  }

  Pickled signed_integer(std::size_t width) {
    if (width == 0) return {Kind::integer};
    const std::size_t unused_bits = 64 - (8 * std::min<std::size_t>(width, 8));
    return {width <= 8 ? Kind::integer : Kind::other,
            static_cast<std::int64_t>(in_.number(width) << unused_bits) >> unused_bits};
  }

  bool push(Pickled object) {
    stack_.push_back(&pickle_.objects_.emplace_back(std::move(object)));
    return true;
  }
  bool push_of(Kind kind, std::size_t count) { return push({.kind = kind, .items = take(count)}); }
  bool push_global(std::string_view module, std::string_view name) {
    constexpr std::size_t longest = 100;  // longer than any that is known
    std::string full = std::string(module.substr(0, longest)).append(".").append(name.substr(0, longest));
    return push({.kind = Kind::global, .text = pickle_.names_.emplace_back(std::move(full))});
  }
  /// The items of a subclass of list or dict are dropped, since it is not known what they mean.
  bool extend(Kind kind, std::size_t count) {
    if (kind == Kind::dict && count % 2 != 0) malformed();
    const std::vector<Pickled*> items = take(count);
    if (top()->kind == kind) top()->items.insert(top()->items.end(), items.begin(), items.end());
    return true;
  }

  Pickled* top() {
    if (stack_.empty()) malformed();
    return stack_.back();
  }
  Pickled* pop() { return take(1).front(); }
  std::vector<Pickled*> take(std::size_t count) {
    if (count > stack_.size()) malformed();
    std::vector<Pickled*> items(stack_.end() - static_cast<std::ptrdiff_t>(count), stack_.end());
    stack_.resize(stack_.size() - count);
    return items;
  }
  std::size_t since_mark() {
    if (marks_.empty() || marks_.back() > stack_.size()) malformed();
    const std::size_t count = stack_.size() - marks_.back();
    marks_.pop_back();
    return count;
  }

  Pickle& pickle_;
  Cursor in_;
  std::vector<Pickled*> stack_;
  std::vector<std::size_t> marks_;
  std::map<std::uint64_t, Pickled*> memo_;
};

Pickle::Pickle(std::string bytes) : bytes_(std::move(bytes)), root_(Machine(*this).run()) {}

}  // namespace opweave::pt2
