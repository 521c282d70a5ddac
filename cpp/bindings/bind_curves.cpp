#include "condist/curves.hpp"
#include "convert.hpp"

namespace condist::bindings {

void bind_curves(py::module_& module) {
  py::class_<Knots>(module, "Knots")
      .def(py::init([](Index column, const Array& at, double period, bool discrete) {
        return Knots{column, copy(at), period, discrete};
      }));
  py::class_<Curve>(module, "Curve")
      .def(py::init([](const Knots& knots, const Indices& outputs, const Array& values) {
        return Curve{knots, copy(outputs), copy(values)};
      }));
  py::class_<Curves>(module, "Curves")
      .def(py::init<std::vector<Curve>, Index, Index>())
      .def("apply", [](const Curves& curves, const Array& x, int threads) {
        const Matrix rows = matrix(x);
        return filled(rows.rows, curves.width(),
                      [&](double* out) { curves.apply(rows, threads, out); });
      });
  py::class_<HatDesign>(module, "HatDesign")
      .def(py::init([](const std::vector<Knots>& knots, const Array& x) {
        const Matrix rows = matrix(x);
        return unlocked([&] { return HatDesign(knots, rows); });
      }))
      .def("gram",
           [](const HatDesign& design, const Array& weight) {
             const auto w = span(weight);
             return filled(design.slots(), design.slots(),
                           [&](double* out) { design.gram(w, out); });
           })
      .def("project",
           [](const HatDesign& design, const Array& values) {
             const Matrix v = matrix(values);
             return filled(design.slots(), v.cols, [&](double* out) { design.project(v, out); });
           })
      .def("apply",
           [](const HatDesign& design, const Array& coefficients) {
             const Matrix c = matrix(coefficients);
             return filled(design.rows(), c.cols, [&](double* out) { design.apply(c, out); });
           })
      .def("leverage", [](const HatDesign& design, const Array& covariance, int threads) {
        const Matrix c = matrix(covariance);
        return filled(design.rows(), 1, [&](double* out) { design.leverage(c, threads, out); });
      });
  module.def("solve", [](const Array& array, const Array& columns) {
    const Matrix square = matrix(array), right = matrix(columns);
    return release(unlocked([&] { return solve(square, right); }))
        .reshape({right.rows, right.cols});
  });
  module.def("inverse", [](const Array& array) {
    const Matrix square = matrix(array);
    return release(unlocked([&] { return inverse(square); })).reshape({square.rows, square.rows});
  });
}

}  // namespace condist::bindings
