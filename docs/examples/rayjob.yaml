# Needs the KubeRay operator, an image with mabsa installed, and a ReadWriteMany claim named "shared".
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: mabsa-all
spec:
  entrypoint: mabsa sweep all --allow-departures --out /shared/runs/all
  backoffLimit: 5  # each try goes on where the last stopped
  shutdownAfterJobFinishes: true
  runtimeEnvYAML: |
    env_vars: {MABSA_DATA: /shared/data, HF_HOME: /shared/hf}
  rayClusterSpec:
    rayVersion: "2.61.0"  # that of your image
    authOptions: {mode: token}
    enableInTreeAutoscaling: true
    headGroupSpec:
      rayStartParams: {num-cpus: "0", disable-usage-stats: "true"}
      template:
        spec:
          containers:
            - name: head
              image: YOUR_IMAGE
              resources: {limits: {cpu: 2, memory: 8Gi}}
              volumeMounts: [{name: shared, mountPath: /shared}]
          volumes: [{name: shared, persistentVolumeClaim: {claimName: shared}}]
    workerGroupSpecs:
      - groupName: gpu
        minReplicas: 0
        maxReplicas: 4
        template:
          spec:
            containers:
              - name: worker
                image: YOUR_IMAGE
                resources: {limits: {cpu: 8, memory: 64Gi, nvidia.com/gpu: 1}}
                volumeMounts: [{name: shared, mountPath: /shared}]
            volumes: [{name: shared, persistentVolumeClaim: {claimName: shared}}]
