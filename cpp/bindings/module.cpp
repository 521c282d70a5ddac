#include "condist/parallel.hpp"
#include "convert.hpp"

namespace py = pybind11;

PYBIND11_MODULE(CONDIST_MODULE, module) {
  using namespace condist;
  set_interrupt_check([] {
    bindings::locked([] {
      if (PyErr_CheckSignals() != 0) throw py::error_already_set();
    });
  });
  module.attr("instruction_set") = instruction_set();
  module.attr("compiler") = CONDIST_COMPILER;
  module.def("openmp_threads", &openmp_threads);
  module.def("set_core_budget", &set_core_budget);
  bindings::bind_functions(module);
  bindings::bind_partitions(module);
  bindings::bind_laws(module);
  bindings::bind_curves(module);
  bindings::bind_location(module);
  bindings::bind_network(module);
  bindings::bind_shape(module);
}
