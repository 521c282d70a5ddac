#include "condist/laws.hpp"

#include <algorithm>

#include "base/sort.hpp"
#include "condist/parallel.hpp"

namespace condist {

Laws::Laws(std::shared_ptr<const LawSource> source, std::vector<Axis> axes, Kernel kernel,
           Index budget)
    : source_(std::move(source)),
      axes_(std::move(axes)),
      kernel_(kernel),
      budget_(budget),
      kept_(budget > 0 ? source_->size() : 0) {
  require(length(axes_) == source_->responses(), "there must be one axis per response");
  for (const Axis& axis : axes_) {
    require(axis.period >= 0 && axis.low <= axis.inner_low && axis.inner_low <= axis.inner_high &&
                axis.inner_high <= axis.high,
            "an axis' limits are out of order");
  }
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
    keep(distinct[k], mixture);
    for (Index i = starts[k]; i < starts[k + 1]; ++i) {
      if (nanoseconds > 1e4 || i % 64 == 63) checkpoint();
      visit(missing[asked[i].index], mixture, worker);
    }
  });
}

}  // namespace condist
