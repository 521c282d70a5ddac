#include "condist/mixed_laws.hpp"
#include "condist/shape.hpp"
#include "condist/shape_gradient.hpp"
#include "convert.hpp"

namespace condist::bindings {
namespace {

struct PositionArrays {
  Array points, centre, log_scale;
  std::optional<Indices> block;
  std::optional<Array> skew, logits;

  Positions view() const {
    return {matrix(points),
            matrix(centre),
            matrix(log_scale),
            block ? span(*block) : Span<Index>{},
            skew ? span(*skew) : Span<double>{},
            logits ? matrix(*logits) : Matrix{}};
  }
};

using Optional = std::optional<Array>;

Vector copy_any(const Optional& array) { return array ? copy(*array) : Vector{}; }

}  // namespace

void bind_shape(py::module_& module) {
  module.def(
      "mixed_laws",
      [](const std::vector<std::shared_ptr<LawSource>>& sources, const Indices& starts,
         const Indices& law, const Array& share) -> std::shared_ptr<LawSource> {
        return std::make_shared<MixedLaws>(
            std::vector<std::shared_ptr<const LawSource>>(sources.begin(), sources.end()),
            MixedLaws::Terms{copy(starts), copy(law), copy(share)});
      },
      "sources"_a, "starts"_a, "law"_a, "share"_a);
  py::class_<Transform>(module, "Transform")
      .def(py::init([](double first, double step, const Array& table, const Axis& axis,
                       double least_width, double spread) {
             return Transform{first, step, copy(table), axis, least_width, spread};
           }),
           "first"_a, "step"_a, "table"_a, "axis"_a, "least_width"_a, "spread"_a);
  py::class_<Adjustment>(module, "Adjustment")
      .def(py::init<double, double, double>(), "shift"_a, "stretch"_a, "scaling"_a)
      .def_readonly("shift", &Adjustment::shift)
      .def_readonly("stretch", &Adjustment::stretch)
      .def_readonly("scaling", &Adjustment::scaling);
  py::class_<Mass>(module, "Mass")
      .def(py::init([](const Array& values, const Array& widths, const Array& weights,
                       double local_share) {
             return Mass{copy(values), copy(widths), copy(weights), local_share};
           }),
           "values"_a, "widths"_a, "weights"_a, "local_share"_a);
  module.attr("SCORE_STEP") = Pooled::kStep;
  module.attr("EDGE_SCORE") = Pooled::kEdge;
  module.attr("FAR_SCORE") = Pooled::kFar;
  py::class_<Pooled, std::shared_ptr<Pooled>>(module, "Pooled")
      .def(py::init([](const Array& errors, const Array& lower_tail, const Array& upper_tail,
                       bool follows_centre, double stretch, double shift, double local_share,
                       double broad_share, const Axis& axis, const std::vector<Mass>& masses,
                       const Array& support) {
             return Pooled{copy(errors),   copy(lower_tail), copy(upper_tail),
                           follows_centre, stretch,          shift,
                           local_share,    broad_share,      axis,
                           masses,         copy(support)};
           }),
           "errors"_a, "lower_tail"_a, "upper_tail"_a, "follows_centre"_a, "stretch"_a, "shift"_a,
           "local_share"_a, "broad_share"_a, "axis"_a, "masses"_a, "support"_a);
  py::class_<Shape>(module, "Shape")
      .def(py::init<Metric, Index, std::vector<Adjustment>, double, double, double, double,
                    std::shared_ptr<Pooled>>(),
           "metric"_a, "neighbours"_a, "adjustments"_a, "smoothness"_a, "tail_rows"_a,
           "twin_rows"_a = kInfinity, "block_correlation"_a = 0.0, "pooled"_a = nullptr);
  py::class_<PositionArrays>(module, "Positions")
      .def(py::init<Array, Array, Array, std::optional<Indices>, Optional, Optional>(), "points"_a,
           "centre"_a, "log_scale"_a, "block"_a = py::none(), "skew"_a = py::none(),
           "logits"_a = py::none());
  py::class_<ShapeGradient, Gradient>(module, "ShapeGradient")
      .def_readonly("adjustment", &ShapeGradient::adjustment);

  py::class_<Donors, std::shared_ptr<Donors>>(module, "Donors")
      .def(py::init([](const PositionArrays& positions, const Array& weight, const Array& leaving,
                       Index buffer, const Array& y, const Array& transformed, const Array& mass,
                       const std::vector<Transform>& transforms, const Array& metric, int threads) {
             const Positions at = positions.view();
             const Responses responses{matrix(y), matrix(transformed), matrix(mass)};
             const DonorWeights w{span(weight), span(leaving), buffer};
             const Vector under = copy(metric);
             return unlocked([&] {
               return std::make_shared<Donors>(at, w, responses, transforms, under, threads);
             });
           }),
           "positions"_a, "weight"_a, "leaving"_a, "buffer"_a, "y"_a, "transformed"_a, "mass"_a,
           "transforms"_a, "metric"_a, "threads"_a)
      .def(
          "gradient",
          [](const Donors& donors, const Shape& shape, const PositionArrays& queries,
             const Array& truth, const Optional& directions, const Array& importance, int threads) {
            const Positions at = queries.view();
            const auto y = span(truth);
            const Matrix along = directions ? matrix(*directions) : Matrix{};
            const auto counts = span(importance);
            return unlocked(
                [&] { return shape_gradient(donors, shape, at, y, along, counts, threads); });
          },
          "shape"_a, "queries"_a, "truth"_a, "directions"_a, "importance"_a, "threads"_a)
      .def(
          "laws",
          [](std::shared_ptr<Donors> donors, const Shape& shape, const PositionArrays& queries,
             const Optional& centre_variance, const Optional& remoteness, const Optional& offset,
             const Optional& extra_spread) -> std::shared_ptr<LawSource> {
            return std::make_shared<ShapeLaws>(
                std::move(donors), shape, queries.view(),
                Circumstances{copy_any(centre_variance), copy_any(remoteness), copy_any(offset),
                              copy_any(extra_spread)});
          },
          "shape"_a, "queries"_a, "centre_variance"_a = py::none(), "remoteness"_a = py::none(),
          "offset"_a = py::none(), "extra_spread"_a = py::none())
      .def(
          "weights",
          [](const Donors& donors, const Shape& shape, const Array& points, int threads) {
            const Matrix at = matrix(points);
            const Index width = std::min(shape.neighbours, donors.index().size());
            Indices rows({at.rows, width});
            Index* const found = rows.mutable_data();
            const Array weights = filled(at.rows, width, [&](double* out) {
              shape_weights(donors, shape, at, threads, found, out);
            });
            return py::make_tuple(rows, weights);
          },
          "shape"_a, "points"_a, "threads"_a);
}

}  // namespace condist::bindings
