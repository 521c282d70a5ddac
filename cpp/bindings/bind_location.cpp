#include "condist/location.hpp"
#include "convert.hpp"

namespace condist::bindings {
namespace {

struct EstimateArrays {
  Array values, variance, nearest;
};

struct HeldOutArrays {
  Indices block, version;
  Index versions;

  HeldOutQueries view() const { return {span(block), span(version), versions}; }
};

}  // namespace

void bind_location(py::module_& module) {
  py::class_<Metric>(module, "Metric")
      .def(py::init([](const Array& matrix, double decay, double spike, Index derived) {
             return Metric{copy(matrix), decay, spike, derived};
           }),
           "matrix"_a, "decay"_a, "spike"_a, "derived"_a = 0);
  py::class_<Exclusions, std::shared_ptr<Exclusions>>(module, "Exclusions")
      .def(py::init([](const Indices& point, const Indices& block, const Array& leaving,
                       const Array& values, const Array& point_weight, Index buffer) {
             const Exclusions::Rows rows{span(point), span(block), span(leaving), matrix(values)};
             const auto w = span(point_weight);
             return unlocked([&] { return std::make_shared<Exclusions>(rows, w, buffer); });
           }),
           "point"_a, "block"_a, "leaving"_a, "values"_a, "point_weight"_a, "buffer"_a);
  py::class_<NeighbourIndex>(module, "NeighbourIndex")
      .def(py::init([](const Array& points, const Array& weight, const Array& values,
                       const Array& metric, int threads, std::shared_ptr<Exclusions> exclusions) {
             const Matrix at = matrix(points), carried = matrix(values);
             const auto w = span(weight);
             const Vector under = copy(metric);
             return unlocked(
                 [&] { return NeighbourIndex(at, w, carried, under, threads, exclusions); });
           }),
           "points"_a, "weight"_a, "values"_a, "metric"_a, "threads"_a, "exclusions"_a = nullptr);
  module.def(
      "nearest_others",
      [](const Array& points, int threads) {
        const Matrix at = matrix(points);
        return release(unlocked([&] { return nearest_others(at, threads); }));
      },
      "points"_a, "threads"_a);
  py::class_<Gradient>(module, "Gradient")
      .def_readonly("loss", &Gradient::loss)
      .def_readonly("decay", &Gradient::decay)
      .def_readonly("spike", &Gradient::spike)
      .def_property_readonly("form", [](const Gradient& g) { return release(Vector(g.form)); });
  struct LocationGradient : Gradient {};
  py::class_<LocationGradient, Gradient>(module, "LocationGradient")
      .def_property_readonly("ridge",
                             [](const LocationGradient& g) { return release(Vector(g.other)); });
  py::class_<HeldOutArrays>(module, "HeldOutQueries")
      .def(py::init<Indices, Indices, Index>(), "block"_a, "version"_a, "versions"_a);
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
             const HeldOutArrays* held_out, int threads) {
            const Matrix at = matrix(queries);
            const auto rows = held_out ? held_out->view() : HeldOutQueries{};
            const Index outputs = index.values() / std::max<Index>(rows.versions, 1);
            EstimateArrays found{Array({at.rows, outputs}), Array(at.rows), Array(at.rows)};
            const LocalEstimates out{found.values.mutable_data(), found.variance.mutable_data(),
                                     found.nearest.mutable_data()};
            unlocked([&] { predict_location(index, fit, at, rows, threads, out); });
            return found;
          },
          "index"_a, "queries"_a, "held_out"_a, "threads"_a)
      .def(
          "gradient",
          [](const LocalRegression& fit, const NeighbourIndex& index, const Array& queries,
             const HeldOutArrays& held_out, const Array& truth, const Array& importance,
             double softness, int threads) {
            const Matrix at = matrix(queries);
            const Matrix wanted = matrix(truth);
            const auto rows = held_out.view();
            const auto counts = span(importance);
            return LocationGradient{unlocked([&] {
              return location_gradient(index, fit, at, rows, wanted, counts, softness, threads);
            })};
          },
          "index"_a, "queries"_a, "held_out"_a, "truth"_a, "importance"_a, "softness"_a,
          "threads"_a);
}

}  // namespace condist::bindings
