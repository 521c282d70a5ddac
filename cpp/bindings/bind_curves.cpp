#include "condist/additive.hpp"
#include "condist/posterior.hpp"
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
  py::class_<ColumnTerms>(module, "ColumnTerms")
      .def(py::init([](const Knots& knots, const Array& values) {
        return ColumnTerms{knots, copy(values)};
      }));
  py::class_<AdditiveDesign>(module, "AdditiveDesign")
      .def(py::init([](const std::vector<ColumnTerms>& columns, const Array& x) {
        const Matrix rows = matrix(x);
        return unlocked([&] { return AdditiveDesign(columns, rows); });
      }))
      .def("gram",
           [](const AdditiveDesign& design, const Array& weight, int threads) {
             const auto w = span(weight);
             return filled(design.terms(), design.terms(),
                           [&](double* out) { design.gram(w, threads, out); });
           })
      .def("project",
           [](const AdditiveDesign& design, const Array& values, int threads) {
             const Matrix v = matrix(values);
             return filled(design.terms(), v.cols,
                           [&](double* out) { design.project(v, threads, out); });
           })
      .def("apply",
           [](const AdditiveDesign& design, const Array& coefficients, int threads) {
             const Matrix c = matrix(coefficients);
             return filled(design.rows(), c.cols,
                           [&](double* out) { design.apply(c, threads, out); });
           })
      .def("leverage", [](const AdditiveDesign& design, const Array& covariance, int threads) {
        const Matrix c = matrix(covariance);
        return filled(design.rows(), 1, [&](double* out) { design.leverage(c, threads, out); });
      });
  py::class_<Posterior>(module, "Posterior")
      .def(py::init(
          [](const Array& products, const Array& means, double total, const Array& variances) {
            const Matrix square = matrix(products);
            const auto m = span(means), v = span(variances);
            return unlocked([&] { return Posterior(square, m, total, v); });
          }))
      .def("solve",
           [](const Posterior& posterior, const Array& moments) {
             const Matrix m = matrix(moments);
             return filled(m.rows, m.cols, [&](double* out) { posterior.solve(m, out); });
           })
      .def("freedom",
           [](const Posterior& posterior, int threads) {
             return release(unlocked([&] { return posterior.freedom(threads); }));
           })
      .def("covariance", [](const Posterior& posterior, int threads) {
        return filled(posterior.terms(), posterior.terms(),
                      [&](double* out) { posterior.covariance(threads, out); });
      });
}

}  // namespace condist::bindings
