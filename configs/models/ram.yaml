like: ae-lstm
title: RAM
architecture: ram
supports: [classes, class_weights]
options: {hops: 3}
positive_options: [states, hops]
