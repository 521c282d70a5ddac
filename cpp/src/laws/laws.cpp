#include "condist/laws.hpp"

#include <algorithm>

#include "base/sort.hpp"
#include "condist/parallel.hpp"
#include "laws/draws.hpp"
#include "laws/integrals.hpp"
#include "laws/joint_law.hpp"
#include "laws/quadrature.hpp"
#include "laws/regions.hpp"

namespace condist {
namespace {

struct Reader {
  ScalarLaw law;
  Integrals integrals;
  Quadrature quadrature;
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
    const auto padded = [&](const Vector& answers, double filler) {
      std::fill(std::copy_n(answers.begin(), std::min(count, length(answers)), out), out + count,
                filler);
    };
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
    double sign = 1;
    if (quantity >= Quantity::reversed_cdf && quantity <= Quantity::reversed_last_atom) {
      law.negate();
      sign = -1;
      quantity = Quantity{static_cast<int>(quantity) - static_cast<int>(Quantity::reversed_cdf)};
    }
    switch (quantity) {
      case Quantity::cdf:
        return each([&](double y) { return law.cdf(sign * y); });
      case Quantity::ccdf:
        return each([&](double y) { return law.ccdf(sign * y); });
      case Quantity::logcdf:
        return each([&](double y) { return law.logcdf(sign * y); });
      case Quantity::logccdf:
        return each([&](double y) { return law.logccdf(sign * y); });
      case Quantity::icdf:
        return each([&](double p) { return sign * law.icdf(p); });
      case Quantity::iccdf:
        return each([&](double p) { return sign * law.iccdf(p); });
      case Quantity::upper_mean:
        require(axis.period == 0, "an angle has no upper mean");
        return each([&](double p) {
          checkpoint();
          return sign * quadrature.upper_mean(law, p);
        });
      case Quantity::last_atom:
        return each([&](double y) { return sign * law.last_atom(sign * y); });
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
      case Quantity::crps:
        integrals.prepare_crps(law);
        return each([&](double y) { return integrals.crps(law, y); });
      case Quantity::hdr_level:
        regions.prepare(law);
        return each([&](double y) { return regions.level_of(y); });
      case Quantity::node:
        quadrature.prepare(law, false);
        return padded(quadrature.nodes(), quadrature.nodes().empty() ? 0.0 : quadrature.nodes()[0]);
      case Quantity::node_weight:
        quadrature.prepare(law, true);
        return padded(quadrature.weights(), 0);
      case Quantity::node_count:
        quadrature.prepare(law, false);
        return all(static_cast<double>(quadrature.nodes().size()));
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

Laws::Laws(std::shared_ptr<const LawSource> source, std::vector<Axis> axes, Kernel kernel,
           Index budget)
    : source_(std::move(source)),
      axes_(std::move(axes)),
      kernel_(kernel),
      budget_(budget),
      kept_(budget > 0 ? source_->size() : 0) {
  require(length(axes_) == source_->responses(), "there must be one axis per response");
  for (const Axis& axis : axes_) axis.check();
  for (auto& mixture : kept_) mixture.store(nullptr, std::memory_order_relaxed);
}

Laws::~Laws() {
  for (auto& mixture : kept_) delete mixture.load();
}

void Laws::keep(Index law, const Mixture& mixture) const {
  const Index bytes = 256 + 8 * (mixture.size() + length(mixture.centres) + length(mixture.widths));
  if (kept_.empty() || budget_ < bytes) return;
  budget_ -= bytes;
  const Mixture* absent = nullptr;
  const Mixture* const copy = new Mixture(mixture);
  if (!kept_[law].compare_exchange_strong(absent, copy)) delete copy;
}

void Laws::visit(Span<Index> laws, double nanoseconds, int threads,
                 const MixtureVisitor& visit) const {
  std::vector<Index> ready, missing;
  for (Index position = 0; position < laws.size(); ++position) {
    const Index law = laws[position];
    require(law >= 0 && law < size(), "a law's index is out of range");
    (!kept_.empty() && kept_[law].load() ? ready : missing).push_back(position);
  }
  const Index block = std::clamp<Index>(static_cast<Index>(2e4 / nanoseconds), 1, 16);
  parallel_blocks(length(ready), block, threads_worth(length(ready) * nanoseconds, threads),
                  [&](Index first, Index last, int worker) {
                    for (Index i = first; i < last; ++i) {
                      visit(ready[i], *kept_[laws[ready[i]]].load(), worker);
                    }
                  });
  if (missing.empty()) return;

  // A law that is asked for several times is built once.
  Sorter sorter;
  const auto& asked =
      sorter.sort(length(missing), [&](Index i) { return static_cast<double>(laws[missing[i]]); });
  std::vector<Index> distinct, starts;
  for (Index i = 0; i < length(asked); ++i) {
    if (i > 0 && asked[i].key == asked[i - 1].key) continue;
    distinct.push_back(static_cast<Index>(asked[i].key));
    starts.push_back(i);
  }
  starts.push_back(length(asked));
  source_->build(distinct, threads, [&](Index k, const Mixture& mixture, int worker) {
    mixture.check();
    keep(distinct[k], mixture);
    for (Index i = starts[k]; i < starts[k + 1]; ++i) {
      if (nanoseconds > 1e4 || i % 64 == 63) checkpoint();
      visit(missing[asked[i].index], mixture, worker);
    }
  });
}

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

void read_joint(const Laws& laws, Span<Index> chosen, JointQuantity quantity, Matrix points,
                int threads, double* out) {
  const Index q = length(laws.axes()), count = points.cols / q;
  require(points.cols % q == 0 && (points.rows == 1 || points.rows == chosen.size()),
          "the points must be whole, in one row or in one per law");
  for (Index i = 0; i < points.size(); ++i) require(!std::isnan(points.data[i]), "a point is NaN");
  const bool maps = quantity >= JointQuantity::from_uniform;
  PerWorker<JointLaw> joints(threads);
  laws.visit(chosen, 1e4 + 1e3 * count, threads,
             [&](Index position, const Mixture& mixture, int w) {
               JointLaw& joint = joints[w];
               joint.assign(mixture, laws);
               for (Index k = 0; k < count; ++k) {
                 if (k % 256 == 255 || mixture.size() > 4096) checkpoint();
                 const double* const point = points[points.rows == 1 ? 0 : position] + k * q;
                 if (maps) {
                   joint.map(point, quantity == JointQuantity::from_uniform,
                             out + (position * count + k) * q);
                 } else {
                   out[position * count + k] = joint.log_joint(point, quantity);
                 }
               }
             });
}

}  // namespace condist
