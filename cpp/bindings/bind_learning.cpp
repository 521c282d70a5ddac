#include "condist/curves.hpp"
#include "condist/location.hpp"
#include "condist/shape.hpp"
#include "convert.hpp"

namespace condist::bindings {
namespace {

// Runs job(out) on a new matrix, without the GIL.
template <class Job>
Array filled(Index rows, Index cols, Job job) {
  Array out({rows, cols});
  double* const data = out.mutable_data();
  unlocked([&] { job(data); });
  return out;
}

py::tuple as_tuple(Gradient gradient) {
  return py::make_tuple(gradient.loss, release(std::move(gradient.form)), gradient.decay,
                        gradient.spike, release(std::move(gradient.other)));
}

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
  module.def("inverse", [](const Array& array) {
    const Matrix square = matrix(array);
    return release(unlocked([&] { return inverse(square); })).reshape({square.rows, square.rows});
  });
}

void bind_location(py::module_& module) {
  py::class_<LocalRegression>(module, "LocalRegression")
      .def(py::init([](const Metric& metric, Index neighbours, Index linear, Index curved,
                       const Array& ridge, bool kriging) {
        return LocalRegression{metric, neighbours, linear, curved, copy(ridge), kriging};
      }))
      .def("predict",
           [](const LocalRegression& fit, const NeighbourIndex& index, const Array& queries,
              int threads) {
             const Matrix at = matrix(queries);
             return filled(at.rows, index.values() + 2, [&](double* out) {
               predict_location(index, fit, at, {}, threads, out);
             });
           })
      .def("leave_one_out",
           [](const LocalRegression& fit, const NeighbourIndex& index, const Array& queries,
              const Indices& row, const Array& weight, const Array& values, int threads) {
             const Matrix at = matrix(queries);
             const OwnRows own{span(row), span(weight), matrix(values)};
             return filled(at.rows, index.values() + 2, [&](double* out) {
               predict_location(index, fit, at, own, threads, out);
             });
           })
      .def("gradient",
           [](const LocalRegression& fit, const NeighbourIndex& index, const Array& queries,
              const Indices& row, const Array& weight, const Array& values, const Array& importance,
              double softness, int threads) {
             const Matrix at = matrix(queries);
             const OwnRows own{span(row), span(weight), matrix(values)};
             const auto counts = span(importance);
             return as_tuple(unlocked([&] {
               return location_gradient(index, fit, at, own, counts, softness, threads);
             }));
           });
}

void bind_shape(py::module_& module) {
  py::class_<Transport>(module, "Transport").def(py::init<double, double, double, Axis>());
  py::class_<LocalShape>(module, "LocalShape")
      .def(py::init<Metric, Index, std::vector<Transport>>())
      .def("gradient", [](const LocalShape& shape, const NeighbourIndex& index,
                          const Array& queries, const Array& places, const Array& truth,
                          const Array& directions, const Array& importance, int threads) {
        const Matrix at = matrix(queries), where = matrix(places), y = matrix(truth);
        const Matrix along = matrix(directions);
        const auto counts = span(importance);
        return as_tuple(unlocked(
            [&] { return shape_gradient(index, shape, at, where, y, along, counts, threads); }));
      });
  py::class_<Unwarp>(module, "Unwarp")
      .def(py::init([](double first, double step, const Array& table, const Axis& axis,
                       double least_width, double spread) {
        return Unwarp{first, step, copy(table), axis, least_width, spread};
      }));
  py::class_<ShapeModel, std::shared_ptr<ShapeModel>>(module, "ShapeModel")
      .def(py::init([](std::shared_ptr<NeighbourIndex> index, const LocalShape& shape,
                       const std::vector<Unwarp>& unwarps, const Array& responses) {
             return ShapeModel{std::move(index), shape, unwarps, copy(responses)};
           }),
           "index"_a.none(false), "shape"_a, "unwarps"_a, "responses"_a)
      .def("laws",
           [](std::shared_ptr<ShapeModel> model, const Array& queries, const Array& places,
              const Array& doubts, const std::optional<Indices>& starts, double smoothness,
              double tail_rows) -> std::shared_ptr<LawSource> {
             return std::make_shared<ShapeLaws>(
                 std::move(model), matrix(queries), matrix(places), matrix(doubts),
                 starts ? copy(*starts) : std::vector<Index>{}, smoothness, tail_rows);
           })
      .def("weights", [](const ShapeModel& model, const Array& queries, int threads) {
        const Matrix at = matrix(queries);
        const Index width = std::min(model.shape.neighbours, model.index->size());
        Indices rows({at.rows, width});
        Index* const found = rows.mutable_data();
        const Array weights = filled(
            at.rows, width, [&](double* out) { shape_weights(model, at, threads, found, out); });
        return py::make_tuple(rows, weights);
      });
}

}  // namespace

void bind_learning(py::module_& module) {
  py::class_<Metric>(module, "Metric")
      .def(py::init([](const Array& matrix, double decay, double spike, Index derived) {
             return Metric{copy(matrix), decay, spike, derived};
           }),
           "matrix"_a, "decay"_a, "spike"_a, "derived"_a = 0);
  py::class_<NeighbourIndex, std::shared_ptr<NeighbourIndex>>(module, "NeighbourIndex")
      .def(py::init([](const Array& coordinates, const Array& weight, const Array& values,
                       const Array& metric, int threads) {
        const Matrix at = matrix(coordinates), carried = matrix(values);
        const auto w = span(weight);
        const Vector under = copy(metric);
        return unlocked(
            [&] { return std::make_shared<NeighbourIndex>(at, w, carried, under, threads); });
      }));
  bind_curves(module);
  bind_location(module);
  bind_shape(module);
}

}  // namespace condist::bindings
