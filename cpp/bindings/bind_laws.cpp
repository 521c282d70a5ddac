#include "condist/given_laws.hpp"
#include "condist/groups.hpp"
#include "condist/window_laws.hpp"
#include "convert.hpp"

namespace condist::bindings {

void bind_laws(py::module_& module) {
  py::class_<Axis>(module, "Axis")
      .def(py::init<double, double, double, double, double, bool>(), "period"_a, "low"_a, "high"_a,
           "inner_low"_a, "inner_high"_a, "whole"_a);

  py::enum_<Quantity>(module, "Quantity")
      .value("cdf", Quantity::cdf)
      .value("ccdf", Quantity::ccdf)
      .value("logcdf", Quantity::logcdf)
      .value("logccdf", Quantity::logccdf)
      .value("icdf", Quantity::icdf)
      .value("iccdf", Quantity::iccdf)
      .value("upper_mean", Quantity::upper_mean)
      .value("last_atom", Quantity::last_atom)
      .value("reversed_cdf", Quantity::reversed_cdf)
      .value("reversed_ccdf", Quantity::reversed_ccdf)
      .value("reversed_logcdf", Quantity::reversed_logcdf)
      .value("reversed_logccdf", Quantity::reversed_logccdf)
      .value("reversed_icdf", Quantity::reversed_icdf)
      .value("reversed_iccdf", Quantity::reversed_iccdf)
      .value("reversed_upper_mean", Quantity::reversed_upper_mean)
      .value("reversed_last_atom", Quantity::reversed_last_atom)
      .value("pdf", Quantity::pdf)
      .value("logpdf", Quantity::logpdf)
      .value("pmf", Quantity::pmf)
      .value("log_likelihood", Quantity::log_likelihood)
      .value("draw", Quantity::draw)
      .value("crps", Quantity::crps)
      .value("hdr_level", Quantity::hdr_level)
      .value("node", Quantity::node)
      .value("node_weight", Quantity::node_weight)
      .value("node_count", Quantity::node_count)
      .value("mean", Quantity::mean)
      .value("variance", Quantity::variance)
      .value("mode", Quantity::mode)
      .value("effective_size", Quantity::effective_size)
      .value("supported", Quantity::supported);
  py::enum_<JointQuantity>(module, "JointQuantity")
      .value("logpdf", JointQuantity::logpdf)
      .value("log_pmf", JointQuantity::log_pmf)
      .value("log_likelihood", JointQuantity::log_likelihood)
      .value("from_uniform", JointQuantity::from_uniform)
      .value("to_uniform", JointQuantity::to_uniform);

  py::class_<Blocks, std::shared_ptr<Blocks>>(module, "Blocks")
      .def(py::init(
               [](const Indices& block, const Array& leaving, Index buffer, double correlation) {
                 return std::make_shared<Blocks>(copy(block), copy(leaving), buffer, correlation);
               }),
           "block"_a, "leaving"_a, "buffer"_a, "correlation"_a);
  py::class_<LeftOut>(module, "LeftOut")
      .def(py::init([](std::shared_ptr<Blocks> blocks, const Indices& own) {
             return LeftOut{std::move(blocks), copy(own)};
           }),
           "blocks"_a.none(false), "own"_a);

  [[maybe_unused]] const py::class_<LawSource, std::shared_ptr<LawSource>> base(module,
                                                                                "LawSource");
  py::class_<WindowLaws, LawSource, std::shared_ptr<WindowLaws>>(module, "WindowLaws")
      .def(py::init([](std::shared_ptr<Rows> rows, const Array& queries, const LpOptions& options,
                       const Array& widths, double tail, const LeftOut* left_out) {
             return std::make_shared<WindowLaws>(std::move(rows), matrix(queries), options,
                                                 Smoothing{copy(widths), tail},
                                                 left_out ? *left_out : LeftOut{});
           }),
           "rows"_a.none(false), "queries"_a, "options"_a, "widths"_a, "tail"_a,
           "left_out"_a = nullptr);

  py::class_<Laws, std::shared_ptr<Laws>>(module, "Laws")
      .def(py::init<std::shared_ptr<LawSource>, std::vector<Axis>, Kernel, Index>(),
           "source"_a.none(false), "axes"_a, "kernel"_a, "budget"_a)
      .def_property_readonly(
          "source",
          [](const Laws& laws) { return std::const_pointer_cast<LawSource>(laws.source()); })
      .def("given", [](const Laws& laws, const Array& leading,
                       Index budget) { return given_laws(laws, matrix(leading), budget); })
      .def("read",
           [](const Laws& laws, const Indices& chosen, Index coordinate, Quantity quantity,
              const Array& arguments, int threads) {
             const Matrix at = matrix(arguments);
             const auto which = span(chosen);
             // Draws overwrite their uniforms, which halves the memory of a large sample.
             const bool in_place = quantity == Quantity::draw && at.rows == which.size();
             Array out = in_place ? arguments : Array({which.size(), at.cols});
             double* const data = out.mutable_data();
             unlocked([&] { read(laws, which, coordinate, quantity, at, threads, data); });
             return out;
           })
      .def("read_joint",
           [](const Laws& laws, const Indices& chosen, JointQuantity quantity, const Array& points,
              int threads) {
             const Matrix at = matrix(points);
             const auto which = span(chosen);
             const bool maps = quantity >= JointQuantity::from_uniform;
             return filled(
                 which.size(), maps ? at.cols : at.cols / length(laws.axes()),
                 [&](double* out) { read_joint(laws, which, quantity, at, threads, out); });
           })
      .def("marginal_crps",
           [](const Laws& laws, const Array& y, int threads) {
             const Matrix truth = matrix(y);
             return flagged(truth.rows, truth.cols,
                            [&](double* out) { return marginal_crps(laws, truth, threads, out); });
           })
      .def("regions", [](const Laws& laws, const Indices& chosen, Index coordinate, double level,
                         int threads) {
        const auto which = span(chosen);
        py::list regions;
        for (const Vector& ends : unlocked([&] {
               return highest_density_regions(laws, which, coordinate, level, threads);
             })) {
          if (PyErr_CheckSignals() != 0) throw py::error_already_set();
          regions.append(Array({length(ends) / 2, Index{2}}, ends.data()));
        }
        return regions;
      });

  struct DensityArrays {
    Array kernels, tail, supported;
  };
  py::class_<DensityArrays>(module, "LeftOutDensities")
      .def_readonly("kernels", &DensityArrays::kernels)
      .def_readonly("tail", &DensityArrays::tail)
      .def_readonly("supported", &DensityArrays::supported);
  module.def("left_out_densities", [](const Rows& rows, const Array& queries, const Array& y,
                                      const Array& tie_widths, const LpOptions& options,
                                      const Vector& widths, const std::vector<Axis>& axes,
                                      const LeftOut& left_out) {
    const Matrix at = matrix(queries), ys = matrix(y), ties = matrix(tie_widths);
    DensityArrays found{Array(at.rows), Array(at.rows), Array(at.rows)};
    const LeftOutDensities out{found.kernels.mutable_data(), found.tail.mutable_data(),
                               found.supported.mutable_data()};
    unlocked([&] { left_out_densities(rows, at, ys, ties, options, widths, axes, left_out, out); });
    return found;
  });
  module.def("group_rows", [](const Array& rows) {
    const Matrix all = matrix(rows);
    Groups groups = unlocked([&] { return group_rows(all); });
    return py::make_tuple(release(std::move(groups.of_row)), release(std::move(groups.first_row)));
  });
}

}  // namespace condist::bindings
