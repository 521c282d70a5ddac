#include "condist/network_training.hpp"
#include "convert.hpp"

namespace condist::bindings {

void bind_network(py::module_& module) {
  py::class_<Networks>(module, "Networks")
      .def(py::init([](Index inputs, Index targets, const Input<float>& weights) {
             return Networks({inputs, targets}, span(weights));
           }),
           "inputs"_a, "targets"_a, "weights"_a)
      .def(
          "predict",
          [](const Networks& networks, const Array& x, int threads) {
            const Matrix rows = matrix(x);
            const Index members = networks.members(), outputs = networks.layout().outputs();
            return filled(rows.rows, members * outputs,
                          [&](double* out) { networks.predict(rows, threads, out); })
                .reshape({rows.rows, members, outputs});
          },
          "x"_a, "threads"_a);
  module.def(
      "network_size",
      [](Index inputs, Index targets) { return NetworkLayout(inputs, targets).size(); }, "inputs"_a,
      "targets"_a);
  module.def(
      "train_networks",
      [](const Array& x, const Array& targets, const Array& cell, const Array& relevance,
         const Indices& order, const Array& importance, const Array& judging, const Array& normals,
         Index steps, Index batch, double decay, int threads) {
        const NetworkLessons lessons{matrix(x),
                                     matrix(targets),
                                     span(cell),
                                     span(relevance),
                                     span(order),
                                     matrix(importance),
                                     matrix(judging),
                                     matrix(normals),
                                     steps,
                                     batch,
                                     decay};
        return release(unlocked([&] { return train_networks(lessons, threads); }));
      },
      "x"_a, "targets"_a, "cell"_a, "relevance"_a, "order"_a, "importance"_a, "judging"_a,
      "normals"_a, "steps"_a, "batch"_a, "decay"_a, "threads"_a);
}

}  // namespace condist::bindings
