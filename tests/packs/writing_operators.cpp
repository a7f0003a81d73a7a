// Two custom operators that write to their arguments, each with its functional form.
#include <opweave/pack.hpp>

using namespace opweave;

OPWEAVE_PACK(pack, "writing_operators") {
  pack.op("writing::bump(Tensor(a!) x, float step) -> Tensor").twin([](Context&, const AllArguments&) {
    return Arg::tuple({"writing::bumped", Args{"x"}});
  });
  pack.op("writing::bumped(Tensor x, float step) -> (Tensor, Tensor)")
      .rule(since(9), [](Context&, Value x, double step) { return std::pair((x + step) * 2, x + step); });

  pack.op("writing::scale_all(Tensor factor, Tensor(a!)[] items) -> ()").twin([](Context&, const AllArguments&) {
    return Arg::tuple({"writing::all_scaled", Args{"items"}});
  });
  pack.op("writing::all_scaled(Tensor factor, Tensor[] items) -> Tensor[]")
      .rule(since(9), [](Context&, Value factor, Values items) {
        for (Value& item : items) item = item * factor;
        return items;
      });
}
