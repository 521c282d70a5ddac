#include "condist/given_laws.hpp"

#include <algorithm>
#include <numeric>

#include "condist/parallel.hpp"
#include "laws/joint_law.hpp"

namespace condist {
namespace {

// A mixture needs some kernels, even where only its broad component reaches.
constexpr double kLeastKernelShare = 1e-12;

class GivenSource : public LawSource {
 public:
  GivenSource(const Laws& laws, Matrix leading)
      : whole_(laws.source(), laws.axes(), laws.kernel(), 0),
        known_(leading.cols),
        leading_(leading.data, leading.data + leading.size()) {}

  Index size() const override { return whole_.size(); }
  Index responses() const override { return length(whole_.axes()) - known_; }

  void build(Span<Index> queries, int threads, const MixtureVisitor& visit) const override {
    PerWorker<JointLaw> joints(threads);
    PerWorker<Mixture> rests(threads);
    whole_.source()->build(queries, threads, [&](Index k, const Mixture& mixture, int worker) {
      mixture.check();
      JointLaw& joint = joints[worker];
      joint.assign(mixture, whole_);
      const bool possible = joint.see(&leading_[queries[k] * known_], known_);
      reweight(mixture, joint.weights(), rests[worker]);
      rests[worker].supported = mixture.supported && possible;
      visit(k, rests[worker], worker);
    });
  }

 private:
  /// `weights` are the components', then the broad one's.
  void reweight(const Mixture& mixture, Vector weights, Mixture& rest) const {
    const Index count = mixture.size(), q = length(whole_.axes());
    const double broad = weights.back();
    weights.pop_back();
    // A scalar's broad component lends nothing to its atoms, so they take that mass now.
    const Axis& axis = whole_.axes().back();
    const double lent = responses() == 1 ? broad * mixture.tail_at_atoms(known_, axis) : 0.0;
    rest.tail = broad;
    for (Index k = 0; lent > 0 && k < count; ++k) {
      if (axis.resolves(mixture.centre(known_)[k], mixture.width(known_, k))) continue;
      weights[k] += lent * mixture.weights[k];
      rest.tail -= lent * mixture.weights[k];
    }
    rest.tail = std::min(rest.tail, 1 - kLeastKernelShare);
    double total = std::reduce(weights.begin(), weights.end());
    if (!(total > 0)) {
      weights = mixture.weights;
      total = 1;
    }

    rest.weights.clear();
    rest.centres.clear();
    rest.widths.clear();
    double before = 0, after = 0;
    for (Index k = 0; k < count; ++k) {
      before += mixture.weights[k] * mixture.weights[k];
      if (weights[k] == 0) continue;
      rest.weights.push_back(weights[k] / total);
      after += rest.weights.back() * rest.weights.back();
    }
    for (Index j = known_; j < q; ++j) {
      for (Index k = 0; k < count; ++k) {
        if (weights[k] == 0) continue;
        rest.centres.push_back(mixture.centre(j)[k]);
        if (!mixture.widths.empty()) rest.widths.push_back(mixture.width(j, k));
      }
    }
    rest.spreads.assign(mixture.spreads.begin() + known_, mixture.spreads.end());
    const double kept = std::min(before / after, 1.0) * (1 - rest.tail) / (1 - mixture.tail);
    rest.effective_size = std::max(mixture.effective_size * kept, 1.0);
  }

  Laws whole_;
  Index known_;
  Vector leading_;
};

}  // namespace

std::shared_ptr<Laws> given_laws(const Laws& laws, Matrix leading, Index budget) {
  require(leading.rows == laws.size() && leading.cols > 0 && leading.cols < length(laws.axes()),
          "each law needs values for some of its coordinates, but not for all");
  for (Index i = 0; i < leading.size(); ++i)
    require(!std::isnan(leading.data[i]), "a value is NaN");
  std::vector<Axis> axes(laws.axes().begin() + leading.cols, laws.axes().end());
  return std::make_shared<Laws>(std::make_shared<GivenSource>(laws, leading), std::move(axes),
                                laws.kernel(), budget);
}

}  // namespace condist
