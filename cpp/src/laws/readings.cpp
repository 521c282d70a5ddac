#include "condist/laws.hpp"
#include "condist/parallel.hpp"
#include "laws/draws.hpp"
#include "laws/integrals.hpp"
#include "laws/regions.hpp"

namespace condist {
namespace {

struct Reader {
  ScalarLaw law;
  Integrals integrals;
  Regions regions;
  Draws draws;

  void read(const Mixture& mixture, Index coordinate, const Axis& axis, Kernel kernel,
            Quantity quantity, const double* arguments, Index count, double* out) {
    const Index between_checks = mixture.size() > 4096 ? 15 : 1023;
    const auto each = [&](auto answer) {
      for (Index k = 0; k < count; ++k) {
        if ((k & between_checks) == between_checks) checkpoint();
        out[k] = std::isnan(arguments[k]) ? arguments[k] : answer(arguments[k]);
      }
    };
    const auto all = [&](double answer) { std::fill_n(out, count, answer); };
    const auto mean = [&] {
      return axis.period > 0 ? circular_mean(mixture, coordinate, axis.period, kernel)
                             : integrals.mean(law);
    };
    if (quantity == Quantity::effective_size) return all(mixture.effective_size);
    if (quantity == Quantity::supported) return all(mixture.supported);
    if (quantity == Quantity::draw) {
      for (Index k = 0; k < count; ++k) require(arguments[k] >= 0, "a uniform must be in [0, 1]");
      return draws.draw(mixture, coordinate, axis, kernel, arguments, count, out);
    }
    law.assign(mixture, coordinate, axis, kernel);
    switch (quantity) {
      case Quantity::cdf:
        return each([&](double y) { return law.cdf(y); });
      case Quantity::ccdf:
        return each([&](double y) { return law.ccdf(y); });
      case Quantity::pdf:
        return each([&](double y) { return law.pdf(y); });
      case Quantity::logpdf:
        return each([&](double y) { return law.logpdf(y); });
      case Quantity::pmf:
        return each([&](double y) { return law.pmf(y); });
      case Quantity::log_likelihood:
        return each([&](double y) {
          const double mass = axis.whole ? 0.0 : law.pmf(y);
          return mass > 0 ? std::log(mass) : law.logpdf(y);
        });
      case Quantity::icdf:
        return each([&](double p) { return law.icdf(p); });
      case Quantity::crps:
        integrals.prepare_crps(law);
        return each([&](double y) { return integrals.crps(law, y); });
      case Quantity::hdr_level:
        regions.prepare(law);
        return each([&](double y) { return regions.level_of(y); });
      case Quantity::mean:
        return all(mean());
      case Quantity::variance:
        return all(integrals.squared_distance(law, mean()));
      default:
        regions.prepare(law);
        return all(regions.mode());
    }
  }
};

const Axis& axis_of(const Laws& laws, Index coordinate) {
  require(coordinate >= 0 && coordinate < length(laws.axes()), "no such coordinate");
  return laws.axes()[coordinate];
}

}  // namespace

void read(const Laws& laws, Span<Index> chosen, Index coordinate, Quantity quantity,
          Matrix arguments, int threads, double* out) {
  require(arguments.rows == 1 || arguments.rows == chosen.size(),
          "the arguments must have one row, or one per law");
  const Axis& axis = axis_of(laws, coordinate);
  PerWorker<Reader> readers(threads);
  const double nanoseconds = 2000 + arguments.cols * (quantity == Quantity::draw ? 10 : 100);
  laws.visit(chosen, nanoseconds, threads, [&](Index position, const Mixture& mixture, int worker) {
    readers[worker].read(mixture, coordinate, axis, laws.kernel(), quantity,
                         arguments[arguments.rows == 1 ? 0 : position], arguments.cols,
                         out + position * arguments.cols);
  });
}

std::vector<std::uint8_t> marginal_crps(const Laws& laws, Matrix y, int threads, double* out) {
  const Index q = length(laws.axes());
  require(y.rows == laws.size() && y.cols == q, "y must have one row per law");
  PerWorker<Reader> readers(threads);
  std::vector<std::uint8_t> supported(y.rows);
  laws.visit(all_of(y.rows), 5000, threads, [&](Index law, const Mixture& mixture, int worker) {
    double* const scores = out + law * q;
    for (Index j = 0; j < q; ++j) {
      readers[worker].read(mixture, j, laws.axes()[j], laws.kernel(), Quantity::crps, y[law] + j, 1,
                           scores + j);
    }
    supported[law] = mixture.supported;
  });
  return supported;
}

std::vector<Vector> highest_density_regions(const Laws& laws, Span<Index> chosen, Index coordinate,
                                            double level, int threads) {
  require(level >= 0 && level <= 1, "the level must be in [0, 1]");
  const Axis& axis = axis_of(laws, coordinate);
  PerWorker<Reader> readers(threads);
  std::vector<Vector> found(chosen.size());
  laws.visit(chosen, 5e4, threads, [&](Index position, const Mixture& mixture, int worker) {
    Reader& reader = readers[worker];
    reader.law.assign(mixture, coordinate, axis, laws.kernel());
    reader.regions.prepare(reader.law);
    found[position] = reader.regions.region(level);
  });
  return found;
}

}  // namespace condist
