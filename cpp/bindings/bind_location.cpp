#include "condist/location.hpp"
#include "convert.hpp"

namespace condist::bindings {
namespace {

struct EstimateArrays {
  Array values, variance, nearest;
};

struct OwnArrays {
  Indices row;
  Array weight, values;

  OwnRows view() const { return {span(row), span(weight), matrix(values)}; }
};

}  // namespace

void bind_location(py::module_& module) {
  py::class_<Metric>(module, "Metric")
      .def(py::init([](const Array& matrix, double decay, double spike, Index derived) {
             return Metric{copy(matrix), decay, spike, derived};
           }),
           "matrix"_a, "decay"_a, "spike"_a, "derived"_a = 0);
  py::class_<NeighbourIndex>(module, "NeighbourIndex")
      .def(py::init([](const Array& points, const Array& weight, const Array& values,
                       const Array& metric, int threads) {
             const Matrix at = matrix(points), carried = matrix(values);
             const auto w = span(weight);
             const Vector under = copy(metric);
             return unlocked([&] { return NeighbourIndex(at, w, carried, under, threads); });
           }),
           "points"_a, "weight"_a, "values"_a, "metric"_a, "threads"_a);
  py::class_<Gradient>(module, "Gradient")
      .def_readonly("loss", &Gradient::loss)
      .def_readonly("decay", &Gradient::decay)
      .def_readonly("spike", &Gradient::spike)
      .def_property_readonly("form", [](const Gradient& g) { return release(Vector(g.form)); });
  struct LocationGradient : Gradient {};
  py::class_<LocationGradient, Gradient>(module, "LocationGradient")
      .def_property_readonly("ridge",
                             [](const LocationGradient& g) { return release(Vector(g.other)); });
  py::class_<OwnArrays>(module, "OwnRows")
      .def(py::init<Indices, Array, Array>(), "row"_a, "weight"_a, "values"_a);
  py::class_<EstimateArrays>(module, "LocalEstimates")
      .def_readonly("values", &EstimateArrays::values)
      .def_readonly("variance", &EstimateArrays::variance)
      .def_readonly("nearest", &EstimateArrays::nearest);

  py::class_<LocalRegression>(module, "LocalRegression")
      .def(py::init([](const Metric& metric, Index neighbours, Index linear, Index curved,
                       const Array& ridge, bool kriging) {
             return LocalRegression{metric, neighbours, linear, curved, copy(ridge), kriging};
           }),
           "metric"_a, "neighbours"_a, "linear"_a, "curved"_a, "ridge"_a, "kriging"_a)
      .def(
          "predict",
          [](const LocalRegression& fit, const NeighbourIndex& index, const Array& queries,
             const OwnArrays* own, int threads) {
            const Matrix at = matrix(queries);
            EstimateArrays found{Array({at.rows, index.values()}), Array(at.rows), Array(at.rows)};
            const LocalEstimates out{found.values.mutable_data(), found.variance.mutable_data(),
                                     found.nearest.mutable_data()};
            const OwnRows rows = own ? own->view() : OwnRows{};
            unlocked([&] { predict_location(index, fit, at, rows, threads, out); });
            return found;
          },
          "index"_a, "queries"_a, "own"_a, "threads"_a)
      .def(
          "gradient",
          [](const LocalRegression& fit, const NeighbourIndex& index, const Array& queries,
             const OwnArrays& own, const Array& importance, double softness, int threads) {
            const Matrix at = matrix(queries);
            const OwnRows rows = own.view();
            const auto counts = span(importance);
            return LocationGradient{unlocked([&] {
              return location_gradient(index, fit, at, rows, counts, softness, threads);
            })};
          },
          "index"_a, "queries"_a, "own"_a, "importance"_a, "softness"_a, "threads"_a);
}

}  // namespace condist::bindings
