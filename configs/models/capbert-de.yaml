like: capbert
title: CapBERT-DE
options: {encoder: vinai/bertweet-base}
megabytes: 540
