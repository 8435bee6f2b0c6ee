# One model to export and use on your own posts.
grid: {model: [tandem], task: [jmasa]}
table:
  title: One run of tandem, which finds aspects and their polarity
