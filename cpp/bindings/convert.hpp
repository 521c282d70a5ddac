// Conversions between NumPy arrays and the library's views.
#pragma once

#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include "condist/array.hpp"
#include "gil.hpp"

namespace condist::bindings {

namespace py = pybind11;
using namespace py::literals;

template <class T>
using Input = py::array_t<T, py::array::c_style | py::array::forcecast>;
using Array = Input<double>;
using Indices = Input<Index>;

inline Matrix matrix(const Array& array) {
  require(array.ndim() == 2, "expected a two-dimensional array");
  return {array.data(), array.shape(0), array.shape(1)};
}

template <class T>
Span<T> span(const Input<T>& array) {
  return {array.data(), array.size()};
}

template <class T>
std::vector<T> copy(const Input<T>& array) {
  return {array.data(), array.data() + array.size()};
}

/// Hands a vector's memory to NumPy.
template <class T>
py::array_t<T> release(std::vector<T>&& values) {
  auto owned = std::make_unique<std::vector<T>>(std::move(values));
  const py::capsule owner(owned.get(), [](void* p) { delete static_cast<std::vector<T>*>(p); });
  const auto* const kept = owned.release();
  return py::array_t<T>(length(*kept), kept->data(), owner);
}

/// Runs job(out) on a new matrix, without the GIL.
template <class Job>
Array filled(Index rows, Index cols, Job job) {
  Array out({rows, cols});
  double* const data = out.mutable_data();
  unlocked([&] { job(data); });
  return out;
}

/// As `filled`, for a job that returns a flag per row. Gives the matrix and the flags.
template <class Job>
py::tuple flagged(Index rows, Index cols, Job job) {
  decltype(job(nullptr)) valid;
  const Array out = filled(rows, cols, [&](double* data) { valid = job(data); });
  return py::make_tuple(out, release(std::move(valid)));
}

void bind_functions(py::module_& module);
void bind_laws(py::module_& module);
void bind_curves(py::module_& module);
void bind_location(py::module_& module);
void bind_network(py::module_& module);
void bind_shape(py::module_& module);
void bind_partitions(py::module_& module);

}  // namespace condist::bindings
