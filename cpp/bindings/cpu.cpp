// Says which builds of the core this processor can run. It is a module of its own, with no
// pybind11 types, so that only one core is ever loaded.
#include <Python.h>

namespace {

PyObject* instruction_sets(PyObject*, PyObject*) {
#if defined(__GNUC__) && defined(__x86_64__)
  __builtin_cpu_init();
  const bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
                    __builtin_cpu_supports("popcnt");
  if (avx2 && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
      __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512bw")) {
    return Py_BuildValue("(sss)", "avx512", "avx2", "baseline");
  }
  if (avx2) return Py_BuildValue("(ss)", "avx2", "baseline");
#endif
  return Py_BuildValue("(s)", "baseline");
}

PyMethodDef methods[] = {{"instruction_sets", instruction_sets, METH_NOARGS, nullptr}, {}};
PyModuleDef definition = {
    PyModuleDef_HEAD_INIT, "_cpu", nullptr, 0, methods, nullptr, nullptr, nullptr, nullptr};

}  // namespace

PyMODINIT_FUNC PyInit__cpu() { return PyModuleDef_Init(&definition); }
