#include "condist/mixed_laws.hpp"

#include <algorithm>

#include "condist/parallel.hpp"

namespace condist {
namespace {

// How many scalar laws are held at once, waiting to be mixed: some tens of megabytes.
constexpr Index kHeldLaws = 4096;

void mix(const Mixture* parts, const double* shares, Index count, Mixture& all) {
  all.weights.clear();
  all.centres.clear();
  all.widths.clear();
  all.spreads.assign(parts[0].spreads.size(), {});
  all.tail = all.effective_size = 0;
  all.supported = false;
  for (Index k = 0; k < count; ++k) {
    all.tail += shares[k] * parts[k].tail;
    all.effective_size += shares[k] * parts[k].effective_size;
    all.supported = all.supported || parts[k].supported;
  }
  for (Index k = 0; k < count; ++k) {
    for (const double weight : parts[k].weights) all.weights.push_back(shares[k] * weight);
  }
  // The broad component is centred on the median part's.
  Index middle = 0;
  for (double before = shares[0]; before <= 0.5 && middle + 1 < count;) before += shares[++middle];
  for (Index j = 0; j < length(all.spreads); ++j) {
    Mixture::Spread& spread = all.spreads[j];
    spread.tail_centre = parts[middle].spreads[j].tail_centre;
    for (Index k = 0; k < count; ++k) {
      const Mixture& part = parts[k];
      all.centres.insert(all.centres.end(), part.centre(j), part.centre(j) + part.size());
      for (Index i = 0; i < part.size(); ++i) all.widths.push_back(part.width(j, i));
      const Mixture::Spread& own = part.spreads[j];
      spread.tail_scale +=
          shares[k] * (own.tail_scale + std::abs(own.tail_centre - spread.tail_centre));
    }
  }
}

}  // namespace

MixedLaws::MixedLaws(std::vector<std::shared_ptr<const LawSource>> sources, Terms terms)
    : sources_(std::move(sources)), terms_(std::move(terms)) {
  const auto& [starts, law, share] = terms_;
  require(
      !sources_.empty() && !starts.empty() && starts[0] == 0 && starts.back() == length(law) &&
          share.size() == law.size() &&
          std::adjacent_find(starts.begin(), starts.end(), std::greater_equal<>()) == starts.end(),
      "the starts must rise through the terms");
  Index laws = 0;
  for (const auto& source : sources_) {
    require(source && source->responses() == responses(), "the sources' responses differ");
    laws += source->size();
  }
  for (Index k = 0; k < length(law); ++k) {
    require(law[k] >= 0 && law[k] < laws && share[k] > 0, "a term is out of range");
  }
}

void MixedLaws::build(Span<Index> queries, int threads, const MixtureVisitor& visit) const {
  const auto& starts = terms_.starts;
  std::vector<Mixture> held;
  PerWorker<Mixture> mixed(threads);
  for (Index first = 0, last; first < queries.size(); first = last) {
    // A law of one term is passed on as it comes. The terms of the others wait in `held`.
    struct Wanted {
      Index law, position, slot;
    };
    struct Waiting {
      Index position, slot;
    };
    std::vector<Wanted> wanted;
    std::vector<Waiting> waiting;
    Index slots = 0;
    for (last = first; last < queries.size() && slots * responses() < kHeldLaws; ++last) {
      const Index begin = starts[queries[last]], count = starts[queries[last] + 1] - begin;
      if (count > 1) waiting.push_back({last, slots});
      for (Index k = 0; k < count; ++k) {
        wanted.push_back({terms_.law[begin + k], last, count > 1 ? slots++ : -1});
      }
    }
    held.resize(std::max(slots, length(held)));

    Index offset = 0;
    for (const auto& source : sources_) {
      std::vector<Index> laws;
      std::vector<Wanted> own;
      for (const Wanted& term : wanted) {
        if (term.law < offset || term.law >= offset + source->size()) continue;
        laws.push_back(term.law - offset);
        own.push_back(term);
      }
      offset += source->size();
      if (laws.empty()) continue;
      source->build(laws, threads, [&](Index k, const Mixture& mixture, int worker) {
        if (own[k].slot < 0) return visit(own[k].position, mixture, worker);
        held[own[k].slot] = mixture;
      });
    }
    parallel_for(length(waiting), threads_worth(2e4 * length(waiting), threads),
                 [&](Index k, int worker) {
                   const Index law = queries[waiting[k].position];
                   mix(&held[waiting[k].slot], &terms_.share[starts[law]],
                       starts[law + 1] - starts[law], mixed[worker]);
                   visit(waiting[k].position, mixed[worker], worker);
                 });
  }
}

}  // namespace condist
