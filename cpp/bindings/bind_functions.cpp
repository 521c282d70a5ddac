#include "condist/density.hpp"
#include "condist/local_polynomial.hpp"
#include "convert.hpp"

namespace condist::bindings {
namespace {

struct WeightArrays {
  py::array weights, positions, starts, min_eigenvalue, valid;
};

}  // namespace

void bind_functions(py::module_& module) {
  module.attr("MAX_DEGREE") = kMaxDegree;
  module.attr("MAX_TERMS") = kMaxTerms;
  module.attr("MAX_PERIODS_PER_BANDWIDTH") = kMaxPeriodsPerBandwidth;

  py::enum_<Kernel>(module, "Kernel")
      .value("box", Kernel::box)
      .value("epanechnikov", Kernel::epanechnikov)
      .value("biweight", Kernel::biweight)
      .value("triweight", Kernel::triweight);
  py::enum_<Fallback>(module, "Fallback")
      .value("widen", Fallback::widen)
      .value("zero", Fallback::zero)
      .value("nan", Fallback::nan);

  py::class_<Rows, std::shared_ptr<Rows>>(module, "Rows")
      .def(py::init([](const Array& x, const Array& y, const std::optional<Array>& weight,
                       const Array& period, const Array& period_y, Index categorical, bool sorted,
                       bool numbered, int threads) {
             const Rows::Options options{
                 copy(period), copy(period_y), weight ? span(*weight) : Span<double>{},
                 categorical,  sorted,         numbered};
             const Matrix xs = matrix(x), ys = matrix(y);
             return unlocked([&] { return std::make_shared<Rows>(xs, ys, options, threads); });
           }),
           "x"_a, "y"_a, "weight"_a, "period"_a, "period_y"_a = Vector{}, "categorical"_a = 0,
           "sorted"_a = true, "numbered"_a = false, "threads"_a = 1);

  py::class_<LpOptions>(module, "LpOptions")
      .def_readonly("bandwidth", &LpOptions::bandwidth)
      .def(py::init([](const Array& bandwidth, int degree, Kernel kernel,
                       std::optional<double> threshold, Fallback fallback, const Vector& mismatch,
                       double min_rows, int threads) {
             return LpOptions{copy(bandwidth), degree,   kernel,   threshold,
                              fallback,        mismatch, min_rows, threads};
           }),
           "bandwidth"_a, "degree"_a, "kernel"_a, "threshold"_a = py::none(),
           "fallback"_a = Fallback::widen, "mismatch"_a = Vector{}, "min_rows"_a = 0.0,
           "threads"_a = 1);

  py::class_<DensityOptions>(module, "DensityOptions")
      .def_readonly("bandwidth_x", &DensityOptions::bandwidth_x)
      .def(py::init([](const Array& bandwidth_x, const Array& bandwidth_y, Kernel kernel,
                       double min_density, double max_density, bool grid, Fallback fallback,
                       int threads) {
             return DensityOptions{copy(bandwidth_x),
                                   copy(bandwidth_y),
                                   kernel,
                                   min_density,
                                   max_density,
                                   grid,
                                   fallback,
                                   threads};
           }),
           "bandwidth_x"_a, "bandwidth_y"_a, "kernel"_a, "min_density"_a, "max_density"_a, "grid"_a,
           "fallback"_a, "threads"_a);

  module.def("all_within", [](const Array& values, double low, double high) {
    return all_within(span(values), low, high);
  });
  module.def("rows_near", [](const Array& x, const Array& queries, const Vector& bandwidth,
                             const Vector& period, int threads) {
    const Matrix rows = matrix(x), at = matrix(queries);
    return release(unlocked([&] { return rows_near(rows, at, bandwidth, period, threads); }));
  });
  py::class_<WeightArrays>(module, "SparseWeights")
      .def_readonly("weights", &WeightArrays::weights)
      .def_readonly("positions", &WeightArrays::positions)
      .def_readonly("starts", &WeightArrays::starts)
      .def_readonly("min_eigenvalue", &WeightArrays::min_eigenvalue)
      .def_readonly("valid", &WeightArrays::valid);
  module.def("lp_weights", [](const Rows& rows, const Array& queries, const LpOptions& options,
                              Index max_entries) {
    const Matrix at = matrix(queries);
    auto found = unlocked([&] { return lp_weights(rows, at, options, max_entries); });
    return WeightArrays{release(std::move(found.weights)), release(std::move(found.positions)),
                        release(std::move(found.starts)), release(std::move(found.min_eigenvalue)),
                        release(std::move(found.valid))};
  });
  module.def("lp_mean", [](const Rows& rows, const Array& queries, const LpOptions& options) {
    const Matrix at = matrix(queries);
    return flagged(at.rows, 1, [&](double* out) { return lp_mean(rows, at, options, out); });
  });
  module.def("lp_cdf", [](const Rows& rows, const Array& queries, const Array& points,
                          bool monotone, const LpOptions& options) {
    const Matrix at = matrix(queries);
    const auto t = span(points);
    return flagged(at.rows, t.size(),
                   [&](double* out) { return lp_cdf(rows, at, t, monotone, options, out); });
  });
  module.def("lp_quantile", [](const Rows& rows, const Array& queries, const Array& levels,
                               const LpOptions& options) {
    const Matrix at = matrix(queries), asked = matrix(levels);
    return flagged(at.rows, asked.cols,
                   [&](double* out) { return lp_quantile(rows, at, asked, options, out); });
  });
  module.def("periodic_density", [](const Rows& rows, const Array& queries, const Array& points,
                                    const DensityOptions& options) {
    const Matrix at = matrix(queries), y = matrix(points);
    return flagged(at.rows, options.grid ? y.rows : 1,
                   [&](double* out) { return periodic_density(rows, at, y, options, out); });
  });
}

}  // namespace condist::bindings
