#pragma once

#include "condist/laws.hpp"

namespace condist {

/// Laws that are weighted mixtures of other laws.
class MixedLaws : public LawSource {
 public:
  /// Law i mixes terms starts[i] to starts[i + 1]. A term is a law of the sources, which are
  /// numbered on from one source to the next, and its positive share. A law's shares sum to 1.
  struct Terms {
    std::vector<Index> starts, law;
    Vector share;
  };

  MixedLaws(std::vector<std::shared_ptr<const LawSource>> sources, Terms terms);

  Index size() const override { return length(terms_.starts) - 1; }
  Index responses() const override { return sources_[0]->responses(); }
  void build(Span<Index> queries, int threads, const MixtureVisitor& visit) const override;

 private:
  std::vector<std::shared_ptr<const LawSource>> sources_;
  Terms terms_;
};

}  // namespace condist
