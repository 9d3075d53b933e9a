// The registry of passes over a .pte, in the order that they run.

// On the whole model.
RUN(kEmbedData)
RUN(kSharedConstants)

// On kernels. Matchers of exported idioms run before folding dissolves them, and folding before
// lowering, which needs stored weights.
RUN(kCopies)
RUN(kDuplicates)
RUN(kRowWrites)
RUN(kSoftmaxGuard)
RUN(kCopies)
RUN(kDuplicates)
RUN(kConstants)
RUN(kCopies)
RUN(kBroadcasts)
RUN(kMasks)
RUN(kMaskParts)
RUN(kConstants)
RUN(kDuplicates)
RUN(kMultiplySum)
RUN(kConvolutions)
RUN(kUpsampling)
RUN(kProducts)
RUN(kElementwise)
RUN(kNorms)
RUN(kReductions)
RUN(kPooling)
RUN(kMovement)
RUN(kGathers)
RUN(kBatchAxes)
RUN(kViews)
RUN(kQuantizers)

// On nodes. Scales must leave a repeated head before it can be shared, and expands are lowered only
// if that failed. Layouts are chosen when the set of ops is final, and bring more scales next to
// weights.
RUN(kRoundTrips)
RUN(kCopies)
RUN(kDuplicates)
RUN(kActivations)
RUN(kSlices)
RUN(kWeights)
RUN(kScales)
RUN(kRepeatedHeads)
RUN(kExpands)
RUN(kTransposes)
RUN(kDuplicates)
RUN(kLayouts)
RUN(kWeights)
RUN(kActivations)
RUN(kCopies)
RUN(kTransposes)

// With layouts settled.
RUN(kEarlyLayers)
RUN(kMergedLayers)
RUN(kShuffles)
RUN(kMeans)
RUN(kWeights)

RUN(kDuplicates)
RUN(kSubPixel)
RUN(kNarrowConvolutions)
RUN(kLargeDepthwise)
RUN(kSharedWeights)
RUN(kSlices)
RUN(kCentredSums)
RUN(kReshapes)
RUN(kUnread)
RUN(kFewQueries)
RUN(kPads)
RUN(kDynamicMatMuls)
RUN(kFloatIslands)
RUN(kInt8Stems)

// Choice points, which are timed at the sizes that the ops now have.
RUN(kWinograd)
RUN(kAsMatMul)
RUN(kWithoutJoins)
RUN(kAttentionParts)

// No other pass follows the sizes that padding leaves. Writing in place pins the order of ops.
RUN(kPadding)
RUN(kDuplicates)
RUN(kOrder)
RUN(kInPlace)
RUN(kNarrowWeights)
