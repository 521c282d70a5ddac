#include "condist/partitions.hpp"
#include "convert.hpp"

namespace condist::bindings {
namespace {

using partitions::Ask;
using partitions::Reply;

py::tuple arrays(Reply reply) {
  return py::make_tuple(release(std::move(reply.sums)), release(std::move(reply.minima)));
}

// Runs driver(ask, out) on a new array of `width` answers per query, and returns it with the flags.
template <class Driver>
py::tuple drive(Matrix queries, Index width, const py::function& carrier, Driver driver) {
  const Ask ask = [&](const partitions::Request& request) {
    return locked([&] {
      const auto sent = release(Vector(request));
      const py::object answer = py::reinterpret_steal<py::object>(
          or_sleep_at_exit([&] { return PyObject_CallOneArg(carrier.ptr(), sent.ptr()); }));
      if (!answer) throw py::error_already_set();
      const auto reply = answer.cast<std::pair<Array, Array>>();
      return Reply{copy(reply.first), copy(reply.second)};
    });
  };
  return flagged(queries.rows, width, [&](double* out) { return driver(ask, out); });
}

}  // namespace

void bind_partitions(py::module_& module) {
  // Totals travel as plain tuples, which workers of any instruction set can unpickle.
  using Packed = std::tuple<Index, double, double, bool, Vector, Vector>;
  static constexpr auto pack = [](const Totals& t) {
    return Packed{t.size, t.heaviest, t.relative_total, t.counted, t.low, t.high};
  };
  static constexpr auto unpack = [](const Packed& packed) {
    return std::apply([](auto... fields) { return Totals{fields...}; }, packed);
  };
  module.def("totals", [](const Rows& rows) { return pack(rows.totals()); });
  module.def("merge_totals", [](const Packed& first, const Packed& second) {
    Totals totals = unpack(first);
    totals.merge(unpack(second));
    return pack(totals);
  });
  module.def("partition", [](const Array& x, const Array& y, const std::optional<Array>& weight,
                             const Array& period, const Array& period_y, const Packed& totals,
                             bool sorted, int threads) {
    const Totals whole = unpack(totals);
    const Rows::Options options{
        copy(period), copy(period_y), weight ? span(*weight) : Span<double>{}, 0, sorted,
        false,        &whole};
    const Matrix xs = matrix(x), ys = matrix(y);
    return unlocked([&] { return std::make_shared<Rows>(xs, ys, options, threads); });
  });

  module.def("needs_ranks",
             [](const Array& request) { return partitions::needs_ranks(span(request)); });
  module.def("lp_reply", [](const Rows& part, const Array& queries, const LpOptions& options,
                            const Array& request) {
    const Matrix at = matrix(queries);
    const auto asked = span(request);
    return arrays(unlocked([&] { return partitions::lp_reply(part, at, options, asked); }));
  });
  module.def("density_reply", [](const Rows& part, const Array& queries, const Array& points,
                                 const DensityOptions& options, const Array& request) {
    const Matrix at = matrix(queries), y = matrix(points);
    const auto asked = span(request);
    return arrays(unlocked([&] { return partitions::density_reply(part, at, y, options, asked); }));
  });

  module.def("drive_lp_mean", [](const Rows& whole, const Array& queries, double origin,
                                 const LpOptions& options, const py::function& carrier) {
    const Matrix at = matrix(queries);
    return drive(at, 1, carrier, [&](const Ask& ask, double* out) {
      return partitions::lp_mean(whole, at, origin, options, ask, out);
    });
  });
  module.def("drive_lp_cdf",
             [](const Rows& whole, const Array& queries, const Array& points, bool monotone,
                const LpOptions& options, const py::function& carrier) {
               const Matrix at = matrix(queries);
               const auto t = span(points);
               return drive(at, t.size(), carrier, [&](const Ask& ask, double* out) {
                 return partitions::lp_cdf(whole, at, t, monotone, options, ask, out);
               });
             });
  module.def("drive_lp_quantile", [](const Rows& whole, const Array& queries, const Array& levels,
                                     const LpOptions& options, const py::function& carrier) {
    const Matrix at = matrix(queries);
    const auto asked = span(levels);
    return drive(at, asked.size(), carrier, [&](const Ask& ask, double* out) {
      return partitions::lp_quantile(whole, at, asked, options, ask, out);
    });
  });
  module.def("drive_density", [](const Rows& whole, const Array& queries, const Array& points,
                                 const DensityOptions& options, const py::function& carrier) {
    const Matrix at = matrix(queries), y = matrix(points);
    return drive(at, options.grid ? y.rows : 1, carrier, [&](const Ask& ask, double* out) {
      return partitions::periodic_density(whole, at, y, options, ask, out);
    });
  });
}

}  // namespace condist::bindings
